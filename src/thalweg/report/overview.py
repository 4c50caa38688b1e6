"""The cards about the model itself: its scores, training, columns and layers."""

from collections import Counter
from collections.abc import Iterator

from thalweg import plots
from thalweg._base.markup import Html, counted, number, table, tag
from thalweg._model.fitted import Model
from thalweg._model.insight.display import score_name, score_rows, score_text
from thalweg._training.summary import layers_table
from thalweg.plots.training import MOST_HISTORIES
from thalweg.report.cards import card, plot_card
from thalweg.report.evidence import Evidence

_MOST_BARS = 15
_MOST_TARGETS = 100
_MOST_COLUMNS = 1000


def scores(evidence: Evidence) -> Iterator[Html]:
    model, rows = evidence.model, counted(int(evidence.scores["rows"]), "row")
    tiles = [
        tag("div", tag("span", name), tag("b", value), tag("small", baseline and f"baseline {baseline}"))
        for name, value, baseline in score_rows(evidence.scores, evidence.baseline_scores)
    ]
    if evidence.is_held_out:
        title = "Held-out scores"
        notes = [f"On {rows}, each predicted by networks that did not train on it.", model.split]
    else:
        title = "Scores on the given rows"
        notes = [f"On the {rows} given. If the model trained on any of them, this page flatters it."]
    notes.append(f"The baseline always gives {model.task.loss.constant_name}.")
    if evidence.weights is not None:
        notes.append("Rows count by their weights.")
    yield card(title, " ".join(filter(None, notes)), tag("div", *tiles, kind="tiles"), wide=True)
    yield from _scores_by_target(evidence.scores)


def _scores_by_target(scores: dict[str, float]) -> Iterator[Html]:
    by_target: dict[str, dict[str, str]] = {}
    for key, value in scores.items():
        measure, _, target = key.partition("[")
        if target:
            by_target.setdefault(target.removesuffix("]"), {})[measure] = score_text(measure, value)
    if not by_target:
        return
    measures = list(dict.fromkeys(measure for measured in by_target.values() for measure in measured))
    rows = [(target, *map(measured.get, measures)) for target, measured in by_target.items()][:_MOST_TARGETS]
    caption = "Each on the rows that have it."
    if len(rows) < len(by_target):
        caption += f" These are the first {len(rows)} of {len(by_target):,}."
    header = ["target", *map(score_name, measures)]
    yield card("Scores by target", caption, table(header, rows, range(1, len(header))), wide=True)


def training(model: Model) -> Iterator[Html]:
    if not (histories := model.histories):
        return
    which = f"the first {MOST_HISTORIES} networks" if len(histories) > MOST_HISTORIES else "each network"
    notes = [f"The losses of {which}, on its own scale: they are not the scores above."]
    notes.append("Any dropout or label smoothing lifts the training loss.")
    if not all(history.validation_loss for history in histories):
        notes.append("A network that trained on every row has no validation loss.")
    if any(any(history.penalty) for history in histories):
        notes.append("The penalty λ Σ θ² is drawn apart.")
    if any(history.stopped != "epochs" for history in histories):
        notes.append("Training was cut short.")
    yield plot_card("Training", " ".join(notes), plots.loss_curves(histories))


def reliance(evidence: Evidence) -> Iterator[Html]:
    rises = {name: evidence.importances[name] for name in evidence.main_columns()}
    if not (rises and evidence.schema):
        return
    caption = f"How much the loss on {evidence.kind} rows rises when one column is shuffled among them."
    if len(rises) > _MOST_BARS:
        caption += f" These are the top {_MOST_BARS} of {len(evidence.schema.used):,}."
    yield plot_card("Column importances", caption, plots.importances(rises, most=_MOST_BARS))


def columns(evidence: Evidence) -> Iterator[Html]:
    if evidence.schema is None:
        return
    every = evidence.schema.columns
    rises = {name: number(evidence.importances[name], 2) for name in evidence.main_columns()}
    rows = [(column.name, column.description, rises.get(column.name)) for column in every[:_MOST_COLUMNS]]
    caption = "How each column was understood. New data is read in the same way."
    if len(rows) < len(every):
        caption += f" These are the first {len(rows):,} of {len(every):,}."
    if len(rises) < len(evidence.schema.used):
        caption += f" Shuffling columns in groups picked out {len(rises)} to be measured."
    yield card("Columns", caption, table(["column", "read as", "importance"], rows, [2]))


def layers(model: Model) -> Html:
    shapes, link = Counter(network.architecture for network in model.networks), model.task.loss.link
    content = [
        tag("div", tag("h3", f"{counted(count, 'network')} of this shape"), layers_table(architecture, link))
        for architecture, count in shapes.items()
    ]
    total = sum(architecture.parameter_count * count for architecture, count in shapes.items())
    return card("Layers", f"{total:,} parameters in all.", tag("div", *content, kind="shapes"), wide=True)
