"""Streaming against training in memory, and two Dask workers against one. Needs the `dask` extra."""

import multiprocessing
import os
import pickle
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import header, peak_bytes, row
from thalweg import Regressor

COLUMNS = 30
FILE_ROWS = 250_000
NETWORK = {"width": 128, "depth": 3, "members": 1, "random_state": 0}
LINK_BYTES_A_SECOND = 125e6  # 1 Gbit/s.


class Run(NamedTuple):
    seconds: float
    megabytes: float
    error: float


def make_rows(rows: int, seed: int) -> pl.DataFrame:
    x = np.random.default_rng(seed).standard_normal((rows, COLUMNS + 1), np.float32)
    mixed = x[:, :COLUMNS] @ np.random.default_rng(0).standard_normal((COLUMNS, 8)) / COLUMNS**0.5
    y = (np.sin(2 * mixed[:, :4]) * mixed[:, 4:]).sum(axis=1) + 0.5 * x[:, -1]
    return pl.DataFrame(x[:, :COLUMNS], [f"x{column}" for column in range(COLUMNS)]).with_columns(y=y)


def write_folder(folder: Path, rows: int) -> Path:
    """Parquet files, each sorted by the target."""
    folder.mkdir()
    for number, start in enumerate(range(0, rows, FILE_ROWS), 2):
        make_rows(min(FILE_ROWS, rows - start), number).sort("y").write_parquet(folder / f"{number}.parquet")
    return folder


def error_of(model: Regressor) -> float:
    test = make_rows(100_000, 1)
    return float(np.sqrt(np.mean((model.predict(test) - test["y"].to_numpy()) ** 2)))


def _fit(folder: Path, streams: bool, epochs: int) -> Run:
    warm = make_rows(2000, 1)
    Regressor(**NETWORK, epochs=1).fit(warm.drop("y"), warm["y"])
    model, began = Regressor(**NETWORK, epochs=epochs), time.perf_counter()
    if streams:
        model.fit_files(folder, "y")
    else:
        frame = pl.read_parquet(folder)
        model.fit(frame.drop("y"), frame["y"])
    seconds = time.perf_counter() - began
    return Run(seconds, peak_bytes() / 1e6, error_of(model))


def fit_in_new_process(folder: Path, streams: bool, epochs: int) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_fit, folder, streams, epochs).result()


def growth(small: Path, large: Path, rows: int) -> None:
    few, many = (fit_in_new_process(folder, True, 1) for folder in (small, large))
    header("Streaming, one epoch", f"{rows:,} rows", f"{10 * rows:,} rows", "Ratio")
    row("Peak memory, MB", round(few.megabytes), round(many.megabytes), many.megabytes / few.megabytes)
    row("Seconds, both passes included", few.seconds, many.seconds, many.seconds / few.seconds)


def against_memory(folder: Path, rows: int) -> None:
    held, streamed = (fit_in_new_process(folder, streams, 5) for streams in (False, True))
    header(f"{rows:,} rows of Parquet, 5 epochs", "In memory", "Streamed", "Ratio")
    speeds = [5 * rows / run.seconds for run in (held, streamed)]
    row("Rows a second, reading included", *(f"{speed:,.0f}" for speed in speeds), speeds[1] / speeds[0])
    row(
        "Peak memory, MB",
        round(held.megabytes),
        round(streamed.megabytes),
        streamed.megabytes / held.megabytes,
    )
    row("Test RMSE", f"{held.error:.4f}", f"{streamed.error:.4f}", f"{streamed.error / held.error:.3f}")


class ClusterRun(NamedTuple):
    model: Regressor
    seconds: float
    round_seconds: float
    step_seconds: float
    """The part of a round that its slowest task computes for."""
    state_bytes: int


def fit_on_cluster(folder: Path, warm: Path, workers: int) -> ClusterRun:
    from distributed import Client, LocalCluster, get_task_stream

    settings: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=workers, env={"POLARS_MAX_THREADS": "1"}, **settings) as cluster,
        Client(cluster) as client,
    ):
        Regressor(**NETWORK, epochs=1).fit_files(warm, "y", client=client)
        with get_task_stream(client) as stream:
            began = time.perf_counter()
            model = Regressor(**NETWORK, epochs=8, n_jobs=1).fit_files(folder, "y", client=client)
            seconds = time.perf_counter() - began
    spans = sorted(
        (span["start"], span["stop"] - span["start"])
        for task in stream.data
        for span in task["startstops"]
        if str(task["key"]).startswith("run-") and span["action"] == "compute"
    )
    rounds = [spans[first : first + workers] for first in range(0, len(spans), workers)]
    state = model.model_.networks[0].state.copy()
    state.moments_for("adam")
    return ClusterRun(
        model,
        seconds,
        model.histories_[0].epochs[-1].seconds / len(rounds),
        statistics.mean(max(length for _, length in each) for each in rounds),
        len(pickle.dumps(state)),
    )


def workers(folder: Path, warm: Path) -> None:
    one, two = runs = [fit_on_cluster(folder, warm, count) for count in (1, 2)]
    histories = [run.model.histories_[0] for run in runs]
    header("One-thread workers, 8 epochs", "One", "Two", "Ratio")
    for margin in (0.1, 0.03):
        goal = (1 + margin) * min(histories[0].validation_loss)
        alone, paired = (
            next((epoch.seconds for epoch in history.epochs if epoch.validation_loss <= goal), np.nan)
            for history in histories
        )
        label = f"Seconds of training to within {margin:.0%} of one worker's best validation loss"
        row(label, alone, paired, "not reached" if np.isnan(paired) else f"{alone / paired:.2f}× sooner")
    row("Seconds in all", one.seconds, two.seconds, f"{one.seconds / two.seconds:.2f}× sooner")
    errors = [error_of(run.model) for run in runs]
    row("Test RMSE", *(f"{error:.4f}" for error in errors), f"{errors[1] / errors[0]:.3f}")

    header("Workers", "MB a round", "Computing, ms", "Exchange, ms", "Rows a second against one worker")
    alone = one.step_seconds / one.round_seconds
    for count, run in enumerate(runs, 1):
        exchange, speed = run.round_seconds - run.step_seconds, histories[count - 1].epochs[-1].seconds
        times = round(1e3 * run.step_seconds), round(1e3 * exchange)
        row(count, 2 * count * run.state_bytes / 1e6, *times, histories[0].epochs[-1].seconds / speed)
    for count in (8, 64):
        sent = 2 * count * two.state_bytes
        exchange = (two.round_seconds - two.step_seconds) * count / 2 + sent / LINK_BYTES_A_SECOND
        speed = count * one.step_seconds / (one.step_seconds + exchange) / alone
        row(f"{count} (estimate)", sent / 1e6, round(1e3 * one.step_seconds), round(1e3 * exchange), speed)
    print("\nThe estimates grow two workers' exchange in proportion, and add a 1 Gbit/s link at the client.")


def main(scale: float = 1.0) -> None:
    rows = round(1_000_000 * scale)
    with tempfile.TemporaryDirectory() as root:
        sizes = {"warm": 5000, "small": rows, "large": 10 * rows}
        warm, small, large = (write_folder(Path(root, name), size) for name, size in sizes.items())
        os.sync()  # Writing the files out would slow the first fit.
        growth(small, large, rows)
        against_memory(small, rows)
        workers(small, warm)


if __name__ == "__main__":
    main()
