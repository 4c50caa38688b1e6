"""`thalweg predict`."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from thalweg._load import load_model
from thalweg._model.dataset import Data
from thalweg._model.fitted import Model
from thalweg._model.insight.explanation import Explainer, Explanation
from thalweg._model.task import Classes, Task
from thalweg.cli.data import as_columns
from thalweg.cli.outputs import check_outputs
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import say
from thalweg.cli.write import print_frames, write_frames
from thalweg.tables import ReadOptions, Table
from thalweg.tables._frames import series_from_numpy
from thalweg.tables.chunks import STANDARD_INPUT, read_chunks

_OUTPUTS_AT_ONCE = 2**21
_MOST_EXPLAINING_COLUMNS = 2**16


def predict(
    model: str,
    data: str,
    reading: ReadOptions,
    *,
    out: str | None,
    keep: list[str],
    drop: list[str],
    threshold: float | None,
    explain: bool,
    threads: int | None,
) -> None:
    out = None if out == STANDARD_INPUT else out
    check_outputs([out], [model, data])
    saved = Saved(load_model(model))
    if threshold is not None:
        _check_threshold(saved.task, threshold)
    explainer = _explainer(saved, threads) if explain else None
    runs = _runs(saved, data, reading, saved.task.outputs * (1 + explain * saved.input_count))
    frames = (_frame(saved, rows, keep, drop, threshold, explainer, threads) for rows in runs)
    if out is None:
        print_frames(frames)
    else:
        say(f"Wrote {write_frames(out, frames):,} predictions to {out}")
    saved.say_unseen()


def _check_threshold(task: Task, threshold: float) -> None:
    if not isinstance(task, Classes) or task.multilabel or len(task.classes) != 2:
        raise ValueError(f"--threshold is for two classes, but this model predicts {task.meaning}.")
    if not 0 <= threshold <= 1:
        raise ValueError(f"--threshold is a probability, from 0 to 1; got {threshold}.")


def _explainer(saved: Saved, threads: int | None) -> Explainer:
    if not isinstance(saved.model, Model):
        raise ValueError("--explain is for a Classifier or a Regressor. An FNN has its jacobian, in Python.")
    if (count := saved.task.outputs * (saved.input_count + 1)) > _MOST_EXPLAINING_COLUMNS:
        raise ValueError(
            f"--explain would write {count:,} columns, one for each input and output, and the limit is "
            f"{_MOST_EXPLAINING_COLUMNS:,}. Use explain in Python."
        )
    return Explainer(saved.model, threads)


def _runs(saved: Saved, data: str, reading: ReadOptions, values_a_row: int) -> Iterator[Data]:
    """Chunks cut short enough that a probability for each of thousands of classes still fits."""
    size = max(1, _OUTPUTS_AT_ONCE // values_a_row)
    for rows in read_chunks(data, saved.read_options(reading)):
        for notice in rows.notices if isinstance(rows, Table) else ():
            saved.say_once(notice)
        for start in range(0, len(rows), size):
            yield rows.between(start, start + size) if isinstance(rows, Table) else rows[start : start + size]


def _frame(
    saved: Saved,
    rows: Data,
    keep: list[str],
    drop: list[str],
    threshold: float | None,
    explainer: Explainer | None,
    threads: int | None,
) -> pl.DataFrame:
    kept = as_columns(rows, "--keep").to_polars(keep) if keep else pl.DataFrame()
    if drop:
        rows = as_columns(rows, "--drop").without(drop)
    task = saved.task
    prediction = task.decode(saved.raw(rows, threads, spare=keep))
    details = task.details(prediction, saved.targets)
    if threshold is not None:
        details["prediction"] = task.point(np.eye(2)[(prediction[:, 1] >= threshold).astype(int)])
    columns = {name: series_from_numpy(cells) for name, cells in details.items()}
    more = list(kept)
    if explainer and isinstance(saved.model, Model):
        explanation = explainer.explain(saved.model.inputs.encode(saved.own_columns(rows, keep)))
        more = [*_explaining(explanation), *more]
    for series in more:
        name = series.name
        while name in columns:
            name = f"input_{name}"
        columns[name] = series
    return pl.DataFrame(columns)


def _explaining(explanation: Explanation) -> Iterator[pl.Series]:
    rows, endings = len(explanation.values), [f"_{name}" for name in explanation.output_names] or [""]
    base, values = (
        explanation.base_values.reshape(rows, -1),
        explanation.values.reshape(rows, -1, len(endings)),
    )
    for output, ending in enumerate(endings):
        yield pl.Series(f"base_value{ending}", base[:, output])
        for column, name in enumerate(explanation.feature_names):
            yield pl.Series(f"contribution_{name}{ending}", values[:, column, output])
