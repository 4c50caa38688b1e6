"""What the text of one cell says, apart from any column."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

BOOLEANS = {"false": 0.0, "true": 1.0}
_MISSING = frozenset(
    ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "\\n", "?", ".")
) | {"-", "--", "–", "—"}
_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}|Err:\d{3}|[-+−]?(?:inf|infinity|∞)", re.IGNORECASE)
# Three zeros may be a thousand.
_WHOLE_WITH_ZEROS = re.compile(r"(?!-?[1-9]\d{0,2}[.,]000$)(-?(?:0|[1-9]\d*))[.,]0+")
_BOUND = re.compile(r"(?:[<>]=?|[≤≥]) ?(.+)|(.*\d)\+")
_AMOUNT = re.compile(
    r"(?P<sign>[-+]?)(?P<currency>(?:[A-Z]{0,2}\$|[€£¥₹₩₽])?) ?(?P<late_sign>-?)"
    r"(?P<digits>\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*)(?P<exponent>(?:[eE][-+]?\d+)?)"
    r"(?P<last_sign>-?) ?(?P<unit>(?:[^\d\s:/.,+()_-][^\d\s]{0,11}|)(?:(?<=m)[23])?)"
)
_GROUPING = str.maketrans("", "", " '\u2019")
# The spellings that are valid under each decimal mark. "1,234" and "1.234" are valid under both.
_DIGITS = {
    ".": re.compile(r"\d+(?:\.\d*)?|\.\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d*)?"),
    ",": re.compile(r"\d+(?:,\d*)?|,\d+|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"),
}


class Amount(NamedTuple):
    """A number as written: its value under each decimal mark that it allows, and its unit, if any."""

    readings: dict[str, float]
    unit: str = ""
    is_bound: bool = False


def tidy(text: str) -> str:
    """Text without its padding, and with accents and spaces in one form."""
    stripped = text.strip().strip("\0")
    # After ", " a CSV parser no longer takes quotes as quotes.
    if text.startswith(' "') and stripped.endswith('"'):
        stripped = stripped[1:-1]
    return unicodedata.normalize("NFC", stripped).replace("\xa0", " ")


def loose_key(text: str) -> str:
    """What a name or level keeps when retyped: not its case, spacing, underscores or a closing full stop."""
    folded = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return " ".join(folded.replace("_", " ").split()).removesuffix(".")


def level_key(cell: object) -> str:
    """What spellings of one category have in common: 1 and 1.0, TRUE and true. Empty if the cell is."""
    if cell is None or cell != cell:
        return ""
    text = tidy(str(cell))
    if text.lower() in BOOLEANS:
        return text.lower()
    whole = _WHOLE_WITH_ZEROS.fullmatch(text)
    return whole[1] if whole else text


def means_missing(text: str | None) -> bool:
    """Whether this text, where a number or a date belongs, says that there is none."""
    return text is None or tidy(text).lower() in _MISSING


def is_error(text: str | None) -> bool:
    """Whether this is what a failed calculation leaves: a spreadsheet's error, or an infinity."""
    return text is not None and _ERROR.fullmatch(tidy(text)) is not None


def is_blank(text: str | None) -> bool:
    """Whether the cell, where a number or a date belongs, is plainly without one."""
    return means_missing(text) or is_error(text)


def parse_amount(text: str) -> Amount | None:
    """The number in this text, or None."""
    text = unicodedata.normalize("NFKC", tidy(text)).replace("−", "-")
    if text.lower() in BOOLEANS:
        return Amount(dict.fromkeys(_DIGITS, BOOLEANS[text.lower()]))
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    if bound := _BOUND.fullmatch(text):
        text = bound[1] or bound[2]
    match = _AMOUNT.fullmatch(text)
    if match is None or len(sign := match["sign"] + match["late_sign"] + match["last_sign"]) > 1:
        return None
    digits = match["digits"].translate(_GROUPING)
    readings = {
        mark: float(sign + digits.replace(grouping, "").replace(mark, ".") + match["exponent"])
        for mark, grouping in (".,", ",.")
        if _DIGITS[mark].fullmatch(digits)
    }
    return Amount(readings, match["currency"] + match["unit"], bool(bound)) if readings else None


def proven_marks(amounts: Iterable[Amount | None]) -> str:
    """The decimal marks without which some of these numbers cannot be read: none, one or both."""
    proven = {mark for amount in amounts if amount and len(amount.readings) == 1 for mark in amount.readings}
    return "".join(mark for mark in _DIGITS if mark in proven)
