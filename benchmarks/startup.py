"""What a new process pays: imports, compiling, and memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from benchmarks.harness import header, row

_ROOT = Path(__file__).parents[1]
_SMALL_FIT = """
import numpy as np, thalweg
x = np.random.default_rng(0).normal(size=(1000, 8))
thalweg.FNN([8, 32, 1]).fit(x, x[:, 0], epochs=10)
"""
_LARGE_FIT = """
import numpy as np, thalweg
from benchmarks.harness import peak_bytes
rng = np.random.default_rng(0)
thalweg.FNN([{columns}, 2], loss="cross_entropy").fit(np.ones((2, {columns})), [0, 1], epochs=1)
x, y = rng.standard_normal(({rows}, {columns}), np.float32), rng.integers(10, size={rows})
before = peak_bytes()
thalweg.FNN([{columns}, 128, 10], loss="cross_entropy").fit(x, y, epochs=1)
print(x.nbytes + y.nbytes, peak_bytes() - before)
"""


def _seconds(*command: str | Path, **variables: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
    return time.perf_counter() - began


def _after_a_fresh_install() -> None:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        programs = Path(folder, "bin")
        clean = {"NUMBA_CACHE_DIR": f"{folder}/cache", "PYTHONPATH": ""}
        install = _seconds(programs / "python", "-m", "pip", "install", _ROOT, **clean)
        train = [programs / "thalweg", "train", _ROOT / "examples" / "penguins.csv", "--target", "species"]
        first, second = (_seconds(*train, "--out", f"{folder}/{run}.thalweg", **clean) for run in range(2))
    header("`pip install .`, s", "First `thalweg train`, s", "Second, s", "First ÷ second")
    row(install, first, second, first / second)


def main() -> None:
    _after_a_fresh_install()
    with tempfile.TemporaryDirectory() as cache:
        fit, peer = (
            (sys.executable, "-c", _SMALL_FIT),
            (sys.executable, "-c", "import sklearn.neural_network"),
        )
        first = _seconds(*fit, NUMBA_CACHE_DIR=cache)
        turns = [(_seconds(*fit, NUMBA_CACHE_DIR=cache), _seconds(*peer)) for _ in range(7)]
    warm, sklearn = map(statistics.median, zip(*turns, strict=True))
    header("New process", "Seconds", "÷ `import sklearn.neural_network`")
    row("Import and fit a small `FNN`", warm, warm / sklearn)
    row("The same with an empty cache, where an editable install compiles", first, first / sklearn)
    header("Fit on float32 rows", "Data, MB", "Peak above data and imports, MB", "Share of the data")
    for rows, columns in [(2_000_000, 30), (200_000, 784)]:
        code = _LARGE_FIT.format(rows=rows, columns=columns)
        data, extra = map(int, subprocess.check_output([sys.executable, "-c", code]).split())
        row(f"{rows:,} × {columns}", data / 1e6, extra / 1e6, f"{extra / data:.1%}")
