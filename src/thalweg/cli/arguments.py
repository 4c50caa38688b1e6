"""Arguments that several commands share, and those whose text has parts."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

import typer

_Number = TypeVar("_Number", int, float)


def option(metavar: str, description: str, least: int | None = None) -> Any:
    return typer.Option(metavar=f"<{metavar}>", help=description, show_default=False, min=least)


ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A file from `thalweg train` or `save`.")]
DataFile = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, Excel, Parquet, JSON Lines, .npy, IDX or a folder; - is standard input.",
    ),
]
Targets = Annotated[list[str] | None, option("column", "The column to predict. Repeat it for several.")]
Labels = Annotated[str | None, option("file", "The targets in a file of their own, as for IDX images.")]
Weight = Annotated[str | None, option("column", "The column that says how much each row counts.")]
Threads = Annotated[int | None, option("n", "Threads to use. Default: as many as help.", least=1)]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def parse_numbers(flag: str, text: str, kind: Callable[[str], _Number], example: str) -> list[_Number]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes numbers such as {example}; got {text!r}.") from None


def parse_pairs(flag: str, texts: Iterable[str], kind: Callable[[str], Any], example: str) -> dict[str, Any]:
    """NAME=VALUE texts as a mapping. The name may hold = too."""
    pairs = {}
    for text in texts:
        try:
            name, value = text.rsplit("=", 1)
            pairs[name] = kind(value)
        except ValueError:
            raise ValueError(f"{flag} is written as in {example}; got {text!r}.") from None
    return pairs
