"""The command line: start-up, reading a large CSV, a whole `train`, and accuracy on Fashion-MNIST.

FASHION_MNIST names the folder of IDX files (Debian: dataset-fashion-mnist). The tables come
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


def _reader(path: Path) -> Callable[[], int]:
    from thalweg.tables import Schema, read_table

    def read_and_encode() -> int:
        table = read_table(path)
        return len(Schema.learn(table).encode(table).numbers)

    return read_and_encode


def _saved(table: str, folder: Path) -> Path:
    x, y = datasets.load(table)
    x.assign(answer=y).to_csv(path := folder / f"{table}.csv", index=False, float_format="%g")
    return path


def reading(folder: Path) -> None:
    import polars as pl

    header(
        f"Read, learn and encode {_ROWS:,} rows", "Seconds", "A default `train`", "Share (aim: at most 10%)"
    )
    for table, line_end in [("credit", "\n"), ("diamonds", "\n"), ("churn", "\n"), ("credit", "\r\n")]:
        rows = pl.read_csv(_saved(table, folder)).sample(_ROWS, with_replacement=True, seed=0)
        rows.write_csv(large := folder / "large.csv", line_terminator=line_end)
        [result] = race({"ours": Contender(_reader, (large,))}, turns=3).values()
        assert result.first == _ROWS
        whole, _ = _python(*_THALWEG, "train", large, "--target", "answer", "--out", folder / "large.thalweg")
        name = table + ", with Windows line ends" * (line_end != "\n")
        row(name, result.seconds, whole, f"{result.seconds / whole:.1%}")


def timings(folder: Path) -> None:
    credit = _saved("credit", folder)
    header("Job", "Seconds", "Beside", "Seconds", "Ratio", "Aim")
    help_, train, sklearn = _medians(
        (*_THALWEG, "--help"),
        (*_THALWEG, "train", credit, "--target", "answer", "--out", folder / "credit.thalweg"),
        ("-c", "import sklearn.neural_network"),
    )
    row("`thalweg --help`", help_, "The limit", _HELP_SECONDS, help_ / _HELP_SECONDS, "under 1")
    beside = "`import sklearn.neural_network`"
    row("`thalweg train` on credit, cache warm", train, beside, sklearn, train / sklearn, "under 3")


def _images(part: str) -> tuple[object, ...]:
    images, labels = (FASHION_MNIST / f"{part}-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1"))
    return images, "--labels", labels


def fashion_mnist(folder: Path) -> None:
    model, seeds = folder / "fashion.thalweg", datasets.SEEDS
    header("Fashion-MNIST test accuracy", *(f"Seed {seed}" for seed in seeds), "Mean", "`train`, seconds")
    for precision in ("float32", "mixed"):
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
        reading(Path(folder))
        fashion_mnist(Path(folder))


if __name__ == "__main__":
    main()
