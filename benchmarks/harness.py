"""Side-by-side timing: each contender in its own process, taking turns, reported by medians."""

import contextlib
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

CORES = sorted(os.sched_getaffinity(0))
THREAD_COUNTS = sorted({1, len(CORES)})
_TURN_SECONDS = 0.15
_SETTLE_SECONDS = 0.12  # Peers' idle threads spin for a while, and would slow the next contender.

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


class Contender(NamedTuple):
    prepare: Callable[..., Callable[[], Any]]
    """Called once with `arguments`; returns what is timed."""
    arguments: tuple[Any, ...] = ()
    cores: int = len(CORES)


class Result(NamedTuple):
    seconds: float
    first: Any
    """What the first call returned, to check that all do the same work."""


def _serve(pipe: Connection, contender: Contender) -> None:
    run = contender.prepare(*contender.arguments)
    pipe.send(run())
    while pipe.recv():
        times, end, repeats = [], time.perf_counter() + _TURN_SECONDS, 1
        while not times or time.perf_counter() < end:
            began = time.perf_counter()
            for _ in range(repeats):
                run()
            times.append((time.perf_counter() - began) / repeats)
            repeats = max(1, int(1e-4 / times[-1]))
        pipe.send(statistics.median(times))


@contextlib.contextmanager
def _started(contender: Contender) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, contender))
    os.sched_setaffinity(0, CORES[: contender.cores])  # Every library sizes its threads by the affinity.
    process.start()
    os.sched_setaffinity(0, CORES)
    theirs.close()
    try:
        yield ours
    finally:
        process.terminate()
        process.join()


def race(contenders: Mapping[Any, Contender], turns: int = 3) -> dict[Any, Result]:
    with contextlib.ExitStack() as stack:
        pipes = {name: stack.enter_context(_started(contender)) for name, contender in contenders.items()}
        firsts = {name: pipe.recv() for name, pipe in pipes.items()}
        times: dict[Any, list[float]] = {name: [] for name in pipes}
        for _ in range(turns):
            for name, pipe in pipes.items():
                time.sleep(_SETTLE_SECONDS)
                pipe.send(True)
                times[name].append(pipe.recv())
    return {name: Result(statistics.median(times[name]), firsts[name]) for name in pipes}


def at_each_thread_count(name: str, prepare: Callable[..., Any], *arguments: Any) -> dict[Any, Contender]:
    return {(name, cores): Contender(prepare, arguments, cores) for cores in THREAD_COUNTS}


def best(results: Mapping[Any, Result], name: str) -> float:
    """A contender's time at its best thread count."""
    return min(result.seconds for key, result in results.items() if key[0] == name)


def peak_bytes() -> int:
    """This process's peak memory. Unlike getrusage, this does not inherit the parent's peak."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def row(*cells: object) -> None:
    """One line of a Markdown table."""
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
