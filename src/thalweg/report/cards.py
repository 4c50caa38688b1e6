"""The page's cards, and figures as SVG inside them."""

import io
import re
import warnings

from thalweg._base.markup import Html, tag
from thalweg.plots.canvas import WIDTH, Figure


def card(title: str, caption: str, *content: Html, wide: bool = False) -> Html:
    return tag("section", tag("h2", title), tag("p", caption), *content, kind="wide" if wide else "")


def plot_card(title: str, caption: str, figure: Figure) -> Html:
    if figure.get_figwidth() > WIDTH:
        return card(title, caption, tag("div", svg(figure), kind="large"), wide=True)
    return card(title, caption, svg(figure))


def svg(figure: Figure) -> Html:
    drawing = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(
            drawing, format="svg", dpi=130, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    text = drawing.getvalue()
    # Every drawing numbers its groups from 1, and ids must not repeat in a page.
    return Html(re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :]))
