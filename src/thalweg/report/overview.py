"""The cards about the model itself: its scores, training, columns and layers."""

from collections import Counter
from collections.abc import Iterator

from thalweg import plots
from thalweg._model.fitted import Model
from thalweg._model.inputs import TableInputs
from thalweg._model.task import Classes
from thalweg._training.parameters import layer_rows
from thalweg.plots.training import MOST_HISTORIES
from thalweg.report.markup import Html, card, number, plot_card, table, tag

_MOST_BARS = 15
_MOST_COLUMNS = 1000
_SCORE_NAMES = {
    "cross_entropy": "cross-entropy",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "r2": "R²",
    "pinball": "pinball loss",
    **{name: name.upper() for name in ("mse", "rmse", "mae")},
}


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def summary(model: Model, target_name: str) -> str:
    task, inputs = model.task, model.inputs
    if isinstance(inputs, TableInputs):
        source = _counted(sum(column.kind != "ignore" for column in inputs.schema.columns), "column")
    else:
        source = f"images of {' × '.join(map(str, inputs.shape))}"
    networks = _counted(len(model.networks), "network")
    return (
        f"Predicts {target_name}: {task.meaning}. From {source}, by {networks} trained on {task.loss.name}."
    )


def scores(model: Model) -> Html:
    def shown(name: str, value: float) -> str:
        if name.endswith("accuracy") or name == "coverage":
            return f"{value:.1%}" if value < 0.999 or value == 1 else f"{value:.3%}"
        return number(round(value, 4) + 0.0 if name == "r2" else value)

    tiles = [
        tag(
            "div",
            tag("span", _SCORE_NAMES.get(name, name.replace("_", " "))),
            tag("b", shown(name, value)),
            tag("small", f"baseline {shown(name, model.baseline_scores[name])}"),
        )
        for name, value in model.held_out_scores.items()
        if name != "rows"
    ]
    caption = (
        f"On {_counted(int(model.held_out_scores['rows']), 'row')}, each predicted by networks that did not "
        f"train on it. The baseline always gives {model.task.loss.constant_name}."
    )
    return card("Held-out scores", caption, tag("div", *tiles, kind="tiles"), wide=True)


def training(model: Model) -> Iterator[Html]:
    histories = [history for history in model.histories if history.epochs]
    if not histories:
        return
    which = (
        f"each of the first {MOST_HISTORIES} networks" if len(histories) > MOST_HISTORIES else "each network"
    )
    notes = [f"A pair of lines for {which}, which is kept as it was at its best epoch."]
    if not isinstance(model.task, Classes):
        notes.append("The loss is of the scaled target.")
    else:
        notes.append("Label smoothing, where used, lifts these above the held-out score.")
    penalised = any(any(history.penalty) for history in histories)
    notes.append("The penalty λ Σ θ² is drawn apart." if penalised else "There is no penalty in the loss.")
    if any(history.stopped != "epochs" for history in histories):
        notes.append("Training was cut short.")
    yield plot_card("Training", " ".join(notes), plots.loss_curves(histories))


def reliance(importances: dict[str, float]) -> Iterator[Html]:
    if importances:
        caption = "How much the held-out loss rises when one column is shuffled among the rows."
        if len(importances) > _MOST_BARS:
            caption += f" These are the top {_MOST_BARS} of {len(importances):,}."
        yield plot_card("Column importances", caption, plots.importances(importances, most=_MOST_BARS))


def columns(model: Model, importances: dict[str, float]) -> Iterator[Html]:
    if not isinstance(model.inputs, TableInputs):
        return
    every = model.inputs.schema.columns
    rows = [
        (
            column.name,
            column.description,
            "" if column.kind == "ignore" else number(importances[column.name], 2),
        )
        for column in every[:_MOST_COLUMNS]
    ]
    caption = "How each column was understood. New data is read in the same way."
    if len(rows) < len(every):
        caption += f" These are the first {len(rows):,} of {len(every):,}."
    yield card("Columns", caption, table(["column", "read as", "importance"], rows, [2]))


def layers(model: Model) -> Html:
    shapes, content = Counter(network.architecture for network in model.networks), []
    for architecture, count in shapes.items():
        rows = [
            (name, number(inputs), number(units), activation, number(parameters))
            for name, inputs, units, activation, parameters in layer_rows(architecture, model.task.loss.link)
        ]
        rows.append(("total", "", "", "", number(architecture.parameter_count)))
        layout = table(["layer", "inputs", "units", "activation", "parameters"], rows, [1, 2, 4])
        content.append(tag("div", tag("h3", f"{_counted(count, 'network')} of this shape"), layout))
    total = sum(architecture.parameter_count * count for architecture, count in shapes.items())
    return card("Layers", f"{total:,} parameters in all.", tag("div", *content, kind="shapes"), wide=True)
