"""The command line: start-up, reading a large CSV, a whole `train`, and accuracy on Fashion-MNIST.

FASHION_MNIST names the folder of IDX files (Debian: dataset-fashion-mnist). The credit table comes
from `benchmarks.datasets`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import Contender, header, race, row

FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
_THALWEG = ("-m", "thalweg")
_ROWS = 1_000_000
_HELP_SECONDS = 0.3


def _python(*words: object) -> tuple[float, str]:
    """The seconds that a new process takes, and what it prints."""
    began = time.perf_counter()
    ended = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(ended.stderr)
    return time.perf_counter() - began, ended.stdout


def _medians(*commands: tuple[object, ...], turns: int = 5) -> list[float]:
    """The commands take turns, after a round that warms the caches."""
    times = [[_python(*command)[0] for command in commands] for _ in range(turns + 1)]
    return list(map(statistics.median, zip(*times[1:], strict=True)))


def _reader(path: Path, way: str) -> Callable[[], int]:
    import polars as pl

    from thalweg.tables.read import read_table
    from thalweg.tables.schema import Schema

    def read_and_encode() -> int:
        table = read_table(path)
        return len(Schema.learn(table).encode(table).numbers)

    kinds = pl.scan_csv(path).collect_schema()
    encoded = {name: pl.Categorical() if kind == pl.String else pl.Float64() for name, kind in kinds.items()}
    ways = {"plain": lambda: len(pl.read_csv(path)), "typed": lambda: len(pl.read_csv(path, schema=encoded))}
    return ways.get(way, read_and_encode)


def timings(folder: Path) -> None:
    import polars as pl

    x, y = datasets.load("credit")
    credit, large = folder / "credit.csv", folder / "large.csv"
    x.assign(Status=y).to_csv(credit, index=False, float_format="%g")
    pl.read_csv(credit).sample(_ROWS, with_replacement=True, seed=0).write_csv(large)

    header("Job", "Seconds", "Beside", "Seconds", "Ratio", "Aim")
    help_, train, sklearn = _medians(
        (*_THALWEG, "--help"),
        (*_THALWEG, "train", credit, "--target", "Status", "--out", folder / "credit.thalweg"),
        ("-c", "import sklearn.neural_network"),
    )
    row("`thalweg --help`", help_, "The limit", _HELP_SECONDS, help_ / _HELP_SECONDS, "under 1")
    results = race({way: Contender(_reader, (large, way)) for way in ("ours", "plain", "typed")})
    assert {result.first for result in results.values()} == {_ROWS}
    ours, alone, typed = (result.seconds for result in results.values())
    job = f"Read, learn and encode {_ROWS:,} rows of credit"
    row(job, ours, "`polars.read_csv`", alone, ours / alone, "at most 2")
    row("Polars, told to read floats and categories", typed, "`polars.read_csv`", alone, typed / alone, "")
    beside = "`import sklearn.neural_network`"
    row("`thalweg train` on credit, cache warm", train, beside, sklearn, train / sklearn, "under 3")


def _images(part: str) -> tuple[object, ...]:
    images, labels = (FASHION_MNIST / f"{part}-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1"))
    return images, "--labels", labels


def fashion_mnist(folder: Path) -> None:
    from thalweg.kernels import cpu

    model, seeds = folder / "fashion.thalweg", datasets.SEEDS
    header("Fashion-MNIST test accuracy", *(f"Seed {seed}" for seed in seeds), "Mean", "`train`, seconds")
    for precision in ("float32", "bfloat16") if cpu.HAS_BFLOAT16 else ("float32",):
        accuracies, seconds = [], []
        for seed in seeds:
            options = ("--hidden", "256,128", "--epochs", 20, "--precision", precision, "--seed", seed)
            seconds.append(_python(*_THALWEG, "train", *_images("train"), *options, "--out", model)[0])
            scores = json.loads(_python(*_THALWEG, "evaluate", model, *_images("t10k"), "--json")[1])
            accuracies.append(scores["accuracy"])
        shown = (f"{accuracy:.4f}" for accuracy in (*accuracies, statistics.mean(accuracies)))
        row(precision, *shown, statistics.median(seconds))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        timings(Path(folder))
        fashion_mnist(Path(folder))


if __name__ == "__main__":
    main()
