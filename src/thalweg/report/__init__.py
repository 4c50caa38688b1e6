"""One self-contained HTML page that shows whether to trust a model."""

from importlib import resources

from thalweg._base import extras
from thalweg._model.ensemble import Outcome
from thalweg.report import mistakes, overview, quality
from thalweg.report.markup import Html, tag
from thalweg.tables.table import Table

with extras.needed("report"):
    import matplotlib.style

__all__ = ["render"]

# Text stays text, and the same outcome gives the same bytes.
_PLOT_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "thalweg"}
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
)


def render(outcome: Outcome, *, title: str) -> str:
    """The page."""
    model, importances = outcome.model, outcome.importances()
    target_name = ", ".join(model.target_names) or "the target"
    data = outcome.scored.inputs if isinstance(outcome.scored.inputs, Table) else None
    with matplotlib.style.context(["default", _PLOT_SETTINGS]):
        cards = [
            overview.scores(model),
            *quality.cards(outcome, target_name),
            *overview.training(model),
            *overview.reliance(importances),
            *overview.columns(model, importances),
            mistakes.worst_rows(outcome, target_name, data, list(importances)),
            overview.layers(model),
        ]
    style = Html(resources.files(__name__).joinpath("page.css").read_text("utf-8"))
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    body = tag("body", tag("h1", title), tag("p", overview.summary(model, target_name)), tag("main", *cards))
    return f'<!doctype html>\n<html lang="en">{head}{body}</html>\n'
