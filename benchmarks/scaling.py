"""Time and peak memory at ten times the usual rows, columns, classes, levels and text length."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import thalweg
from benchmarks.harness import header, peak_bytes, row

SETTINGS = {"members": 1, "epochs": 4, "n_jobs": 1, "random_state": 0}
STEPS = ("train", "predict", "explain", "report")
ROWS_AN_EXPLAINED_ROW = 100
_LEAST_SECONDS = 0.3


class Shape(NamedTuple):
    rows: int = 5000
    columns: int = 20
    classes: int = 5
    levels: int = 50
    words: int = 0
    """In each cell of a text column, if there is one."""


AXES = {
    "Rows": (Shape(), "rows"),
    "Columns": (Shape(), "columns"),
    "Classes": (Shape(), "classes"),
    "Levels": (Shape(), "levels"),
    "Words a text": (Shape(words=20), "words"),
}


class Cost(NamedTuple):
    seconds: float
    """Of processor time."""
    peak: int


def make_table(shape: Shape) -> tuple[pl.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(shape.classes, size=shape.rows)
    numbers = rng.normal(size=(shape.classes, shape.columns))[y] / shape.columns**0.5
    frame = pl.DataFrame(numbers + rng.normal(size=numbers.shape))
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghij"), (5000, 7))])
    frame = frame.with_columns(town=pl.Series(words[rng.integers(shape.levels, size=shape.rows)]))
    if shape.words:
        chosen = (rng.zipf(1.3, (shape.rows, shape.words)) + y[:, None] % 2) % len(words)
        frame = frame.with_columns(review=pl.Series([" ".join(words[each]) for each in chosen]))
    return frame, y


def job_for(step: str, shape: Shape, model_file: Path) -> Callable[[], Any]:
    x, y = make_table(shape)
    if step == "train":
        return lambda: thalweg.Classifier(**SETTINGS).fit(x, y).save(model_file)
    model = thalweg.load(model_file)
    if step == "predict":
        return lambda: model.predict(x)
    if step == "explain":
        return lambda: model.explain(x[: shape.rows // ROWS_AN_EXPLAINED_ROW])
    from thalweg import report

    return lambda: report.write(model, x, y)


def _measure(step: str, shape: Shape, model_file: Path) -> Cost:
    """After a small job of the same kind, which pays for the imports and for loading compiled code."""
    small = Shape(rows=300, columns=2, classes=3, levels=20, words=min(shape.words, 20))
    for each in dict.fromkeys(["train", step]):
        job_for(each, small, model_file.with_suffix(".small"))()
    job, began, repeats = job_for(step, shape, model_file), time.process_time(), 0
    while (seconds := time.process_time() - began) < _LEAST_SECONDS:
        job()
        repeats += 1
    return Cost(seconds / repeats, peak_bytes())


def measure(shape: Shape) -> list[Cost]:
    """Each step in a new process, so that each has its own peak."""
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        return [pool.submit(_measure, step, shape, Path(folder, "model")).result() for step in STEPS]


def main() -> None:
    usual = {shape: measure(shape) for shape in dict.fromkeys(shape for shape, _ in AXES.values())}
    header("Usual size: CPU seconds, peak MB", *STEPS)
    for shape, costs in usual.items():
        cells = (f"{cost.seconds:.2g}, {cost.peak / 1e6:.0f}" for cost in costs)
        row("With text" if shape.words else "Without text", *cells)
    header("Ten times as many: ratios of time, peak", *STEPS)
    for title, (shape, field) in AXES.items():
        size = getattr(shape, field)
        pairs = zip(usual[shape], measure(shape._replace(**{field: 10 * size})), strict=True)
        cells = (f"{many.seconds / few.seconds:.1f}, {many.peak / few.peak:.1f}" for few, many in pairs)
        row(f"{title}, {size:,} to {10 * size:,}", *cells)
