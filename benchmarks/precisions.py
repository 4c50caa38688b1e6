"""python -m benchmarks.precisions: whole fits in each arithmetic, and what each does to accuracy."""

import argparse
import multiprocessing
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks import trainers
from benchmarks.command_line import FASHION_MNIST
from benchmarks.harness import Contender, header, race, row
from benchmarks.workloads import WORKLOADS, Workload

PRECISIONS = ("float32", "bfloat16", "int8")
_SEEDS, _EPOCHS = range(5), 3


def _widths() -> dict[str, dict[str, str]]:
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    widths: dict[str, dict[str, str]] = {"this CPU": {}}
    if features.get("avxvnni"):
        with_vnni = "+avx,+avx2,+fma,+bmi,+bmi2,+avxvnni"
        widths["AVX2 with VNNI"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": with_vnni}
    return widths


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The processor that kernels are compiled for is fixed when thalweg is imported."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _available() -> list[str]:
    from thalweg import FNN

    FNN([1, 1]).infer([0])  # Compiled here once, and not by every contender.
    return [name for name in PRECISIONS if FNN([1, 1], precision=name).precision == name]


def _default_fit(precision: str) -> Callable[[], object]:
    from thalweg import Classifier

    x, y = Workload(5000, (16, 10), 0).data()
    return lambda: (
        Classifier(members=2, precision=precision, random_state=0, n_jobs=1).fit(x, y).n_features_in_
    )


def _contender(name: str, precision: str) -> Contender:
    if name == "Classifier":
        return Contender(_default_fit, (precision,))
    return Contender(trainers.with_thalweg, (WORKLOADS[name], _EPOCHS, "float32", precision))


def times() -> None:
    """A gain is over the quicker of float32 and bfloat16."""
    header("Width", "Workload", *(f"{name}, ms a fit" for name in PRECISIONS), "int8's gain")
    for width, variables in _widths().items():
        before = os.environ.copy()
        os.environ.update(variables)
        available = _in_new_process(_available)
        for name in ("table", "image", "wide", "Classifier"):
            results = race({each: _contender(name, each) for each in available})
            taken = {each: 1e3 * result.seconds for each, result in results.items()}
            best_float = min(taken[each] for each in available if "float" in each)
            gain = best_float / taken["int8"] if "int8" in taken else ""
            row(width, name, *(taken.get(each, "") for each in PRECISIONS), gain)
        os.environ.clear()
        os.environ.update(before)


def accuracy() -> None:
    """Integer sums are exact, so one width speaks for all."""
    from thalweg import FNN, is_correct_class_single
    from thalweg.tables import read_idx

    def part(name: str) -> tuple[Any, Any]:
        images = read_idx(FASHION_MNIST / f"{name}-images-idx3-ubyte.gz")
        labels = read_idx(FASHION_MNIST / f"{name}-labels-idx1-ubyte.gz")
        return images.reshape(len(images), -1) / np.float32(255), labels

    training, test = part("train"), part("t10k")
    header("Fashion-MNIST test accuracy", *(f"Seed {seed}" for seed in _SEEDS), "Mean")
    for precision in _available():
        accuracies = []
        for seed in _SEEDS:
            net = FNN([784, 256, 128, 10], loss="cross_entropy", precision=precision, random_state=seed)
            net.fit(*training, epochs=20, batch_size=128, schedule="cosine")
            accuracies.append(net.mean_accuracy(*test, is_correct_class_single))
        row(precision, *(f"{each:.4f}" for each in (*accuracies, statistics.mean(accuracies))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["times", "accuracy"])
    only = parser.parse_args().only
    if only != "accuracy":
        times()
    if only != "times":
        accuracy()


if __name__ == "__main__":
    main()
