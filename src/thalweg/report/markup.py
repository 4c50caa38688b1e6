"""Pieces of HTML. Whatever is not already `Html` is escaped on its way in."""

import html
import io
import re
import warnings
from collections.abc import Iterable, Sequence

from thalweg.plots.canvas import WIDTH, Figure, shorten

_LONGEST_CELL = 120


class Html(str):
    """Markup that is ready for the page."""


def tag(name: str, *children: object, kind: str = "") -> Html:
    inside = "".join(child if isinstance(child, Html) else html.escape(str(child)) for child in children)
    opening = f'{name} class="{kind}"' if kind else name
    return Html(f"<{opening}>{inside}</{name}>")


def number(value: float, digits: int = 4) -> str:
    """To that many significant digits, but with the whole part of a large number in full."""
    whole = isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e15
    return (f"{value:,.0f}" if whole else f"{value:,.{digits}g}").replace("-", "−")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Iterable[int] = ()) -> Html:
    """`numeric` has the places of the columns to set to the right."""
    right = set(numeric)

    def line(name: str, cells: Sequence[object]) -> Html:
        texts = (shorten("" if cell is None else cell, _LONGEST_CELL) for cell in cells)
        return tag("tr", *(tag(name, text, kind="n" * (place in right)) for place, text in enumerate(texts)))

    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", tag("thead", line("th", header)), body), kind="scroll")


def card(title: str, caption: str, *content: Html, wide: bool = False) -> Html:
    return tag("section", tag("h2", title), tag("p", caption), *content, kind="wide" if wide else "")


def plot_card(title: str, caption: str, figure: Figure) -> Html:
    drawing = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(
            drawing, format="svg", dpi=130, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    svg = drawing.getvalue()
    # Every drawing numbers its groups from 1, and ids must not repeat in a page.
    inline = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return card(title, caption, Html(inline), wide=figure.get_figwidth() > WIDTH)
