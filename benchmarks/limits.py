"""The largest shapes that thalweg accepts, from the command line and with its defaults, under caps."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import header, row

_MOST_SECONDS = 600
_SECONDS_A_LOOK = 0.02
_PREDICT = "import sys, polars, thalweg; thalweg.load(sys.argv[1]).predict(polars.read_csv(sys.argv[2]))"


class Job(NamedTuple):
    title: str
    arguments: list[str]
    """Python's."""
    most_megabytes: int


def run(job: Job) -> tuple[float, float]:
    """Its seconds and its peak in MB. It is killed if it passes a cap."""
    began, peak = time.monotonic(), 0.0
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([sys.executable, *job.arguments], stdout=log, stderr=log)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if "VmHWM:" in status:  # An ended process has none.
                peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
            if peak > job.most_megabytes or time.monotonic() - began > _MOST_SECONDS:
                process.kill()
            time.sleep(_SECONDS_A_LOOK)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(
                f"{job.title}: failed or passed a cap, at {peak:.0f} MB. {log.read()[-500:]!r}"
            )
    return time.monotonic() - began, peak


def jobs(folder: Path) -> Iterator[Job]:
    """Each writes its data when its turn comes."""
    rng, data, model = np.random.default_rng(0), str(folder / "data.csv"), str(folder / "model.thalweg")
    train = ["-m", "thalweg", "train", data, "--target", "y", "--out", model]
    short = [*train, "--members", "1", "--epochs", "1"]

    def write(x: np.ndarray, **columns: object) -> None:
        pl.DataFrame(x, orient="row").hstack(pl.DataFrame(columns)).write_csv(data, float_precision=3)

    def write_classes(rows: int, classes: int) -> None:
        y = np.arange(rows) % classes
        x = rng.normal(size=(classes, 4))[y] + 0.02 * rng.normal(size=(rows, 4))
        write(x, y=[f"c{each}" for each in y])

    write_classes(20_000, 10_000)
    yield Job("Train: 10,000 classes in 20,000 rows", train, 2000)

    y = np.arange(100) % 2
    write(rng.normal(size=(100, 49_999)) + np.outer(y, np.arange(49_999) < 200), y=y)
    yield Job("Train: 100 rows of 50,000 columns", train, 2000)

    write_classes(5000, 1000)
    yield Job(
        "Train, five members of one epoch: 1,000 classes", [*train, "--members", "5", "--epochs", "1"], 2000
    )
    for rows in (20_000, 200_000):
        write_classes(rows, 1000)
        yield Job(f"Predict with it: {rows:,} rows, in Python", ["-c", _PREDICT, model, data], 1000)
        command = ["-m", "thalweg", "predict", model, data, "--out", str(folder / "out.parquet")]
        yield Job(f"Predict with it: {rows:,} rows, to Parquet", command, 1000)

    x = rng.normal(size=(200_000, 4))
    labels = np.where(x[:, 0] + rng.normal(size=len(x)) > 0, "b", "c").tolist()
    for length in (1, 2000):
        write(x, y=["a" * length, *labels[1:]])
        yield Job(f"Train, one epoch: 200,000 rows, one label of length {length:,}", short, 1000)

    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghij"), (5000, 7))], object)
    texts = [" ".join(words[rng.zipf(1.3, 500) % len(words)]) for _ in range(30_000)]
    write(x[:31_500], review=texts + texts[:1500], y=labels[:31_500])
    yield Job("Train, one epoch: 31,500 texts of 4 KB, 5% repeated", short, 2000)

    for columns in (250, 1000):
        write(np.c_[x[:2000], rng.normal(size=(2000, columns - 4))], y=labels[:2000])
        report = [*short, "--report", str(folder / "report.html")]
        yield Job(f"Train, one epoch, and report: 2,000 rows of {columns:,} columns", report, 1000)


def main() -> None:
    header("Job", "Seconds", "Peak, MB", "Cap, MB")
    with tempfile.TemporaryDirectory() as folder:
        for job in jobs(Path(folder)):
            seconds, peak = run(job)
            row(job.title, round(seconds), round(peak), job.most_megabytes)
