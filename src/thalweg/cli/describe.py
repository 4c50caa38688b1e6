"""A model's task, columns and scores in words."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from thalweg._model.encoding.inputs import Inputs, TableInputs
from thalweg._model.fitted import Model
from thalweg._model.members.monotonic import directions
from thalweg._model.task import Classes, Task
from thalweg._settings import Settings
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import aligned
from thalweg.network import FNN
from thalweg.tables.table import quoted

_MOST_COLUMNS_IN_BRIEF = 30
_LINE_WIDTH = 100
_MOST_SCORE_LINES = 40
_NO_GAIN = 0.98
_IN_THE_TARGETS_UNIT = ("mse", "rmse", "mae", "pinball")


def facts(model: FNN | Model) -> dict[str, Any]:
    """What `--json` says about a model."""
    saved = Saved(model)
    task = saved.task
    return {
        "task": "classes" if isinstance(task, Classes) else "values",
        "targets": saved.targets,
        "classes": task.classes.tolist() if isinstance(task, Classes) else None,
        "loss": task.loss.name,
        "columns": saved.schema and {column.name: column.description for column in saved.schema.columns},
        "constraints": directions(model.settings, model.inputs) if isinstance(model, Model) else {},
        "networks": [list(architecture.sizes) for architecture in saved.architectures],
        "parameters": saved.parameter_count,
        "held_out": model.held_out_scores if isinstance(model, Model) else None,
        "split": model.split if isinstance(model, Model) else None,
        "baseline": model.baseline_scores if isinstance(model, Model) else None,
    }


def task_line(task: Task, targets: Sequence[str]) -> str:
    return f"{f'Target {quoted(targets)}' if targets else 'Target'}: {task.meaning}; loss {task.loss.name}"


def input_lines(inputs: Inputs, *, brief: bool = False) -> list[str]:
    """How each column is read. If `brief`, the many number columns of a wide table share one line."""
    if not isinstance(inputs, TableInputs):
        return [f"Inputs: images of {' x '.join(map(str, inputs.shape))} values"]
    columns = inputs.schema.columns
    is_long = brief and len(columns) > _MOST_COLUMNS_IN_BRIEF
    rows = [(each.name, each.description) for each in columns if not (is_long and each.kind == "number")]
    if len(rows) < len(columns):
        rows.append((f"({len(columns) - len(rows):,} {'other ' if rows else ''}columns)", "number"))
    return ["Columns:" if inputs.schema.has_names else "Columns, by position:", *aligned(rows)]


def constraint_lines(settings: Settings, inputs: Inputs) -> list[str]:
    by_name = directions(settings, inputs)
    return [
        f"The prediction never {moves} with a rise in: {', '.join(map(repr, names))}"
        for direction, moves in [(1, "falls"), (-1, "rises")]
        if (names := [name for name in by_name if by_name[name] == direction])
    ]


def held_out_lines(model: Model) -> list[str]:
    """The scores beside those of the best constant answer."""
    constant = model.task.loss.constant_name
    columns = {"model": model.held_out_scores, f"always {constant}": model.baseline_scores}
    lines = [f"Scores on {model.held_out_scores['rows']:,.0f} held-out rows:", *score_lines(columns)]
    errors = model.held_out_scores.keys() & {"cross_entropy", *_IN_THE_TARGETS_UNIT}
    if all(model.held_out_scores[name] >= _NO_GAIN * model.baseline_scores[name] for name in errors):
        lines.append(f"The model does hardly better, if at all, than always giving {constant}.")
    return [*lines, *textwrap.wrap(model.split, _LINE_WIDTH)]


def score_lines(columns: Mapping[str, Mapping[str, float]]) -> list[str]:
    """A row for each measure, under a heading if there are several columns."""
    first, *others = columns.values()
    rows = [
        [name, *(_number(name, each[name]) for each in (first, *others))] for name in first if name != "rows"
    ]
    rows = rows[:_MOST_SCORE_LINES]
    return aligned([["", *columns], *rows] if others else rows, numbers=True)


def _number(measure: str, value: float) -> str:
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return (
        f"{value:.4g}"
        if measure.partition("[")[0] in _IN_THE_TARGETS_UNIT or abs(value) >= 1000
        else f"{value:z.4f}"
    )
