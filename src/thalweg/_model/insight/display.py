"""A fitted model in words and tables, for notebooks and the report."""

from collections.abc import Mapping

from thalweg._base.markup import Html, counted, notebook_output, number, table, tag
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.fitted import Model

_MOST_ROWS_IN_A_NOTEBOOK = 30
_SHARES = ("accuracy", "coverage")
_SCORE_NAMES = {
    "cross_entropy": "cross-entropy",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "r2": "R²",
    "pinball": "pinball loss",
    **{name: name.upper() for name in ("mse", "rmse", "mae")},
}


def overview(model: Model) -> str:
    task, inputs = model.task, model.inputs
    if isinstance(inputs, TableInputs):
        source = counted(len(inputs.schema.used), "column")
    else:
        source = f"images of {' × '.join(map(str, inputs.shape))}"
    what = f"{', '.join(model.target_names)}: {task.meaning}" if model.target_names else task.meaning
    networks = counted(len(model.networks), "network")
    return f"Predicts {what}. It reads {source}, and has {networks} trained on {task.loss.name}."


def score_rows(scores: Mapping[str, float], baseline: Mapping[str, float]) -> list[tuple[str, str, str]]:
    """Each measure's name, its value and the baseline's. Of several targets, only the means."""
    return [
        (score_name(key), score_text(key, value), score_text(key, baseline[key]) if key in baseline else "")
        for key, value in scores.items()
        if key != "rows" and "[" not in key
    ]


def score_name(measure: str) -> str:
    return _SCORE_NAMES.get(measure, measure.replace("_", " "))


def score_text(measure: str, value: float) -> str:
    if measure.endswith(_SHARES):
        return percentage(value)
    return number(round(value, 4) + 0.0 if measure == "r2" else value)


def percentage(share: float) -> str:
    """With more digits where rounding would say none or all."""
    return f"{share:.3%}" if 0 < min(share, 1 - round(share, 12)) < 0.001 else f"{share:.1%}"


def in_notebook(model: Model, title: str) -> str:
    """What it predicts, its held-out scores, and how it reads each column."""
    scores = model.held_out_scores
    header = [
        f"on {counted(int(scores['rows']), 'held-out row')}",
        "model",
        f"always {model.task.loss.constant_name}",
    ]
    parts = [
        tag("p", tag("code", title)),
        tag("p", overview(model)),
        table(header, score_rows(scores, model.baseline_scores), [1, 2]),
        tag("p", model.split),
    ]
    if isinstance(model.inputs, TableInputs):
        parts.append(_columns(model.inputs))
    return str(notebook_output(*parts))


def _columns(inputs: TableInputs) -> Html:
    columns = inputs.schema.columns
    rows = [(column.name, column.description) for column in columns[:_MOST_ROWS_IN_A_NOTEBOOK]]
    if len(rows) < len(columns):
        rows.append((f"and {len(columns) - len(rows):,} more", "see columns_"))
    return table(["column", "read as"], rows)
