"""What overrules the reader's guesses."""

from dataclasses import dataclass

DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file, where the file itself does not settle it.

    Parameters
    ----------
    header : bool, optional
        Whether the table has a row of column names. Unnamed columns are ``column_1``, ``column_2``, ...
    sheet : str or int, optional
        A workbook's sheet, by its name or its position from 1.
    decimal : {".", ","}, optional
        The decimal mark of numbers written as text. It also overrules what a schema has learned.
    date_order : {"day-first", "month-first"}, optional
        The order of 01/02/2024. It also overrules what a schema has learned.
    names : tuple of str
        Column names to expect, by which the header and the sheet are found.
    levels : frozenset of str
        Cells that are known to be data, and so never label a row of totals.

    Examples
    --------
    >>> from thalweg.tables import ReadOptions, read_table
    >>> read_table("examples/penguins.csv", ReadOptions(header=False)).names[:2]
    ('column_1', 'column_2')
    """

    header: bool | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    date_order: str | None = None
    names: tuple[str, ...] = ()
    levels: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        is_day_first(self.date_order)


def is_day_first(date_order: str | None) -> bool | None:
    if date_order is not None and date_order not in DATE_ORDERS:
        raise ValueError(f"the date order must be 'day-first' or 'month-first', not {date_order!r}")
    return None if date_order is None else date_order == "day-first"


GUESS = ReadOptions()
