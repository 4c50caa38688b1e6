"""Milliseconds an epoch, beside JAX, PyTorch and scikit-learn. Whole `fit` calls are timed."""

import statistics
from collections.abc import Mapping
from typing import Any

from benchmarks import trainers
from benchmarks.harness import CORES, Contender, Result, at_each_thread_count, best, header, race, row
from benchmarks.workloads import WORKLOADS, Workload, untuned


def _epochs(workload: Workload) -> int:
    return max(3, min(50, int(2e10 / workload.operations)))


def _race(workload: Workload, contenders: Mapping[Any, Contender]) -> dict[Any, Result]:
    """Milliseconds an epoch, once it is clear that every loss falls alike from the same start."""
    results = race(contenders)
    ours = results["thalweg", 1].first
    for name, (_, losses) in results.items():
        fall = ours[0] - ours[-1]
        if not (
            losses[-1] < losses[0]
            and abs(losses[0] / ours[0] - 1) < 0.3
            and abs(losses[-1] - ours[-1]) < 0.25 * fall
        ):
            raise SystemExit(f"{name} does different work: its loss goes {losses}, and thalweg's {ours}")
    return {name: Result(1e3 * seconds / _epochs(workload), None) for name, (seconds, _) in results.items()}


def _ours_and_jax(workload: Workload) -> dict[Any, Contender]:
    arguments = (workload, _epochs(workload))
    return at_each_thread_count("thalweg", trainers.with_thalweg, *arguments) | at_each_thread_count(
        "jax", trainers.with_jax, *arguments
    )


def float32(chart: str | None = None) -> None:
    header(
        "Workload",
        "thalweg",
        "1 thread",
        "JAX",
        "PyTorch",
        "scikit-learn",
        "× JAX",
        "× JAX, 1 thread each",
        "× scikit-learn",
        "Gain from threads",
        "GFLOP/s",
    )
    times = {}
    for name, workload in WORKLOADS.items():
        arguments = (workload, _epochs(workload))
        contenders = _ours_and_jax(workload)
        contenders |= at_each_thread_count("torch", trainers.with_torch, *arguments)
        contenders |= at_each_thread_count("sklearn", trainers.with_sklearn, *arguments)
        results = _race(workload, contenders)
        ours, one = results["thalweg", len(CORES)].seconds, results["thalweg", 1].seconds
        jax, torch, sklearn = (best(results, peer) for peer in ("jax", "torch", "sklearn"))
        ratios = jax / ours, results["jax", 1].seconds / one, sklearn / ours, one / ours
        row(name, ours, one, jax, torch, sklearn, *ratios, workload.operations / ours / 1e6)
        times[name] = {"thalweg": ours, "JAX": jax, "PyTorch": torch, "scikit-learn": sklearn}
    mean = statistics.geometric_mean(each["scikit-learn"] / each["thalweg"] for each in times.values())
    print(f"\nGeometric mean against scikit-learn: {mean:.3g}×")
    if chart:
        _draw(times, chart)


def mixed(peers_in_bfloat16: bool) -> None:
    header("Workload", "thalweg, mixed", "Quickest peer", "Its time", "× that peer")
    for name in ("table", "image", "wide"):
        arguments = (WORKLOADS[name], _epochs(WORKLOADS[name]))
        contenders = {("thalweg", 1): Contender(trainers.with_thalweg, (*arguments, "float32", "mixed"))}
        for peer, train in {"JAX": trainers.with_jax, "PyTorch": trainers.with_torch}.items():
            contenders |= at_each_thread_count(f"{peer}, float32", train, *arguments)
            if peers_in_bfloat16:
                contenders |= at_each_thread_count(f"{peer}, bfloat16", train, *arguments, True)
        results = _race(WORKLOADS[name], contenders)
        ours = results.pop(("thalweg", 1)).seconds
        (quickest, _), (seconds, _) = min(results.items(), key=lambda each: each[1].seconds)
        row(name, ours, quickest, seconds, seconds / ours)


def float64() -> None:
    header("Workload, float64", "thalweg", "scikit-learn", "× scikit-learn")
    ratios = []
    for name, workload in WORKLOADS.items():
        arguments = (workload, _epochs(workload), "float64")
        contenders = at_each_thread_count("thalweg", trainers.with_thalweg, *arguments)
        results = _race(
            workload, contenders | at_each_thread_count("sklearn", trainers.with_sklearn, *arguments)
        )
        ours = results["thalweg", len(CORES)].seconds
        ratios.append(best(results, "sklearn") / ours)
        row(name, ours, best(results, "sklearn"), ratios[-1])
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.3g}×")


def shapes(seed: int) -> None:
    header("Shape", "thalweg", "JAX", "× JAX", "Gain from threads")
    ratios = []
    for name, workload in untuned(seed).items():
        results = _race(workload, _ours_and_jax(workload))
        ours, jax = results["thalweg", len(CORES)].seconds, best(results, "jax")
        ratios.append(jax / ours)
        row(name, ours, jax, ratios[-1], results["thalweg", 1].seconds / ours)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.3g}×")


def _draw(times: Mapping[str, Mapping[str, float]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for offset, (library, colour) in enumerate(
        {"thalweg": "#0b6e99", "JAX": "#777", "PyTorch": "#aaa", "scikit-learn": "#d5d5d5"}.items()
    ):
        speeds = [each["scikit-learn"] / each[library] for each in times.values()]
        bars = axes.bar(
            [index + 0.21 * (offset - 1.5) for index in range(len(times))],
            speeds,
            0.2,
            color=colour,
            label=library,
        )
        axes.bar_label(
            bars, [f"{speed:.1f}" if speed < 10 else f"{speed:.0f}" for speed in speeds], fontsize=8
        )
    axes.set(yscale="log", ylim=(0.5, None), ylabel="Training speed (scikit-learn = 1)")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xticks(range(len(times)), list(times))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=4)
    figure.savefig(path, dpi=110)
