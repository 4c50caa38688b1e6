"""`thalweg predict`."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from thalweg._load import load_model
from thalweg._model.dataset import Data
from thalweg._model.task import Classes, Task
from thalweg.cli.data import as_columns
from thalweg.cli.outputs import check_outputs
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import say
from thalweg.cli.write import print_frames, write_frames
from thalweg.tables import ReadOptions, Table
from thalweg.tables._frames import series_from_numpy
from thalweg.tables.chunks import STANDARD_INPUT, read_chunks

_OUTPUTS_AT_ONCE = 2**22


def predict(
    model: str,
    data: str,
    reading: ReadOptions,
    *,
    out: str | None,
    keep: list[str],
    drop: list[str],
    threshold: float | None,
    threads: int | None,
) -> None:
    out = None if out == STANDARD_INPUT else out
    check_outputs([out], [model, data])
    saved = Saved(load_model(model))
    if threshold is not None:
        _check_threshold(saved.task, threshold)
    frames = (_frame(saved, rows, keep, drop, threshold, threads) for rows in _runs(saved, data, reading))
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


def _runs(saved: Saved, data: str, reading: ReadOptions) -> Iterator[Data]:
    """Chunks cut short enough that a probability for each of thousands of classes still fits."""
    size = max(1, _OUTPUTS_AT_ONCE // saved.task.outputs)
    for rows in read_chunks(data, saved.read_options(reading)):
        for notice in rows.notices if isinstance(rows, Table) else ():
            saved.say_once(notice)
        for start in range(0, len(rows), size):
            yield rows.between(start, start + size) if isinstance(rows, Table) else rows[start : start + size]


def _frame(
    saved: Saved, rows: Data, keep: list[str], drop: list[str], threshold: float | None, threads: int | None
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
    for series in kept:
        name = series.name
        while name in columns:
            name = f"input_{name}"
        columns[name] = series
    return pl.DataFrame(columns)
