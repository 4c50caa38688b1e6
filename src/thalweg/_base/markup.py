"""Pieces of HTML, for reports and notebooks. Whatever is not already `Html` is escaped on its way in."""

import html
from collections.abc import Iterable, Sequence

_LONGEST_CELL = 120


class Html(str):
    """Markup that is ready for the page."""


def tag(name: str, *children: object, kind: str = "") -> Html:
    inside = "".join(child if isinstance(child, Html) else html.escape(str(child)) for child in children)
    opening = f'{name} class="{kind}"' if kind else name
    return Html(f"<{opening}>{inside}</{name}>")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Iterable[int] = ()) -> Html:
    """`numeric` has the places of the columns to set to the right."""
    right = set(numeric)

    def line(name: str, cells: Sequence[object]) -> Html:
        texts = (shorten("" if cell is None else cell, _LONGEST_CELL) for cell in cells)
        return tag("tr", *(tag(name, text, kind="n" * (place in right)) for place, text in enumerate(texts)))

    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", tag("thead", line("th", header)), body), kind="scroll")


def notebook_output(*children: Html) -> Html:
    """Marked so that a notebook does not typeset the text between two dollar signs as mathematics."""
    return tag("div", *children, kind="tex2jax_ignore mathjax_ignore")


def number(value: float, digits: int = 4) -> str:
    """To that many significant digits, but with the whole part of a large number in full."""
    whole = isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e15
    return (f"{value:,.0f}" if whole else f"{value:,.{digits}g}").replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shorten(text: object, most: int) -> str:
    """One printable line. Its end is kept, because long names often differ only there."""
    line, tail = str(text), most // 3
    if len(line) > most:
        line = f"{line[: most - tail - 1]}…{line[-tail:]}"
    return "".join(letter if letter.isprintable() else " " for letter in line)
