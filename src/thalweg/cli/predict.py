"""`thalweg predict`."""

import polars as pl

from thalweg._load import load_model
from thalweg._model.dataset import Data
from thalweg.cli.data import as_columns
from thalweg.cli.outputs import check_outputs
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import say
from thalweg.cli.write import print_frames, write_frames
from thalweg.tables import ReadOptions, Table
from thalweg.tables._frames import series_from_numpy
from thalweg.tables.chunks import STANDARD_INPUT, read_chunks


def predict(
    model: str,
    data: str,
    reading: ReadOptions,
    *,
    out: str | None,
    keep: list[str],
    drop: list[str],
    threads: int | None,
) -> None:
    out = None if out == STANDARD_INPUT else out
    check_outputs([out], [model, data])
    saved = Saved(load_model(model))
    frames = (
        _frame(saved, rows, keep, drop, threads) for rows in read_chunks(data, saved.read_options(reading))
    )
    if out is None:
        print_frames(frames)
    else:
        say(f"Wrote {write_frames(out, frames):,} predictions to {out}")
    saved.say_unseen()


def _frame(saved: Saved, rows: Data, keep: list[str], drop: list[str], threads: int | None) -> pl.DataFrame:
    for notice in rows.notices if isinstance(rows, Table) else ():
        saved.say_once(notice)
    kept = as_columns(rows, "--keep").to_polars(keep) if keep else pl.DataFrame()
    if drop:
        rows = as_columns(rows, "--drop").without(drop)
    task = saved.task
    details = task.details(task.decode(saved.raw(rows, threads, spare=keep)), saved.targets)
    columns = {name: series_from_numpy(cells) for name, cells in details.items()}
    for series in kept:
        name = series.name
        while name in columns:
            name = f"input_{name}"
        columns[name] = series
    return pl.DataFrame(columns)
