"""`thalweg predict`."""

import polars as pl

from thalweg.checks import Array
from thalweg.cli.data import as_columns
from thalweg.cli.outputs import check_outputs
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import say
from thalweg.cli.write import print_frame, serialiser_for
from thalweg.files import write_atomically
from thalweg.model.task import Classes, Task
from thalweg.storage import load_model
from thalweg.tables.files import STANDARD_INPUT
from thalweg.tables.frames import series_from_numpy
from thalweg.tables.read import read_rows


def predict(
    model: str, data: str, *, out: str | None, keep: list[str], drop: list[str], threads: int | None
) -> None:
    out = None if out == STANDARD_INPUT else out
    check_outputs([out], [model, data])
    serialise = serialiser_for(out or "")
    saved, rows = Saved(load_model(model)), read_rows(data)
    kept = as_columns(rows, "--keep").to_polars(keep) if keep else pl.DataFrame()
    if drop:
        rows = as_columns(rows, "--drop").without(drop)
    task = saved.task
    columns = _columns(task, task.decode(saved.raw(rows, threads, spare=keep)), saved.targets)
    for series in kept:
        name = series.name
        while name in columns:
            name = f"input_{name}"
        columns[name] = series
    frame = pl.DataFrame(columns)
    if out is None:
        print_frame(frame)
    else:
        write_atomically(out, serialise(frame))
        say(f"Wrote {len(frame):,} predictions to {out}")


def _columns(task: Task, prediction: Array, targets: list[str]) -> dict[str, pl.Series]:
    """The predictions, and then each class's probability or each quantile."""
    points = task.point(prediction).reshape(len(prediction), -1).T
    names = targets or list(map(str, range(len(points))))
    endings = [f"_{name}" for name in names] if len(points) > 1 else [""]
    columns = {f"prediction{ending}": point for ending, point in zip(endings, points, strict=True)}
    if isinstance(task, Classes):
        classes = names if task.multilabel else task.classes.tolist()
        details = [f"probability_{name}" for name in classes]
    else:
        details = [f"quantile_{level}{ending}" for ending in endings for level in task.levels]
    if details:
        columns.update(zip(details, prediction.reshape(len(prediction), -1).T, strict=True))
    return {name: series_from_numpy(cells) for name, cells in columns.items()}
