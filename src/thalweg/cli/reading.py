"""The options that overrule the reader of tables."""

from typing import Annotated, Literal

import typer

from thalweg.cli.arguments import option

Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header", help="Whether DATA has column names. Default: guessed.", show_default=False
    ),
]
Sheet = Annotated[str | None, option("name", "A workbook's sheet, by name or by position from 1.")]
Decimal = Annotated[
    Literal[".", ","] | None, option(".|,", "The decimal mark, if 1,234 or 1.234 is in doubt.")
]
DateOrder = Annotated[
    Literal["day-first", "month-first"] | None,
    option("day-first|month-first", "The order of 01/02/2024. Default: as in training."),
]
