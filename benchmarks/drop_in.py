"""`MLPClassifier` and `MLPRegressor` beside scikit-learn's and JAX. Whole calls are timed, with their checks.

Run it as `python -m benchmarks.drop_in`.
"""

import importlib
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import trainers
from benchmarks.harness import Contender, at_each_thread_count, best, header, race, row
from benchmarks.workloads import WORKLOADS, Workload

_TURNS = 3
_CHUNK_ROWS, _CHUNKS = 32, 100
_SEARCH = """
import warnings
from joblib import parallel_config
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from {library}.neural_network import MLPClassifier

warnings.simplefilter("ignore")
x, y = load_digits(return_X_y=True)
grid = dict(hidden_layer_sizes=[(50,), (100,), (64, 32)], alpha=[1e-4, 1e-2], learning_rate_init=[1e-3, 3e-3])
model = MLPClassifier(random_state=0, max_iter={epochs})
with parallel_config({backend!r}):
    print(GridSearchCV(model, grid, n_jobs=2).fit(x / 16, y).best_score_)
"""

Run = Callable[[], list[float]]
"""What is timed. It returns losses, to show that each library does the same work."""


def _model(library: str, classifies: bool, **settings: Any) -> Any:
    warnings.simplefilter("ignore")
    module = importlib.import_module(f"{library}.neural_network")
    return (module.MLPClassifier if classifies else module.MLPRegressor)(random_state=0, **settings)


def _fit(library: str, workload: Workload, epochs: int) -> Run:
    settings = {"hidden_layer_sizes": workload.sizes[1:-1], "batch_size": workload.batch}
    model = _model(library, workload.classifies, max_iter=epochs, n_iter_no_change=np.inf, **settings)
    x, y = workload.data()
    return lambda: model.fit(x, y).loss_curve_


def _lbfgs(library: str) -> Run:
    from sklearn.datasets import load_digits

    model, (x, y) = _model(library, True, solver="lbfgs", max_iter=40), load_digits(return_X_y=True)
    return lambda: [model.fit(x / 16, y).loss_, model.n_iter_]


def _sparse(library: str) -> Run:
    from scipy import sparse

    rng = np.random.default_rng(0)
    x = sparse.random_array((20_000, 50_000), density=0.001, format="csr", dtype=np.float32, rng=rng)
    y = (x @ rng.standard_normal((50_000, 4))).argmax(axis=1)
    model = _model(library, True, max_iter=1)
    return lambda: model.fit(x, y).loss_curve_


def _chunks(library: str) -> Run:
    x, y = WORKLOADS["default"].data()
    model = _model(library, True).partial_fit(x[:_CHUNK_ROWS], y[:_CHUNK_ROWS], classes=np.unique(y))
    chunks = [slice(index * _CHUNK_ROWS, (index + 1) * _CHUNK_ROWS) for index in range(_CHUNKS)]
    return lambda: [model.partial_fit(x[rows], y[rows]).loss_ for rows in chunks]


def _require_same(ours: list[float], theirs: list[float]) -> None:
    if not np.allclose(ours, theirs, rtol=0.1):
        raise SystemExit(f"The libraries do different work: thalweg gives {ours}, scikit-learn {theirs}")


def _race(prepare: Callable[..., Run], *arguments: Any, turns: int = _TURNS, **others: Any) -> list[float]:
    """Seconds for thalweg with its automatic threads, then for each peer at its best thread count."""
    contenders = {("thalweg", 0): Contender(prepare, ("thalweg", *arguments))}
    for name, call in {"sklearn": (prepare, "sklearn", *arguments), **others}.items():
        contenders |= at_each_thread_count(name, *call)
    results = race(contenders, turns)
    _require_same(results["thalweg", 0].first, results["sklearn", 1].first)
    return [best(results, name) for name in ("thalweg", "sklearn", *others)]


def _search(library: str, epochs: int, backend: str) -> tuple[float, float]:
    """The seconds that a whole process takes, and its best score."""
    began = time.perf_counter()
    script = _SEARCH.format(library=library, epochs=epochs, backend=backend)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return time.perf_counter() - began, float(done.stdout)


def whole_fits() -> None:
    header("Workload, ms an epoch", "Epochs", "thalweg", "JAX", "scikit-learn", "× JAX", "× scikit-learn")
    ratios = []
    for name, workload in WORKLOADS.items():
        epochs = max(2, min(50, int(1e10 / workload.operations)))
        seconds = _race(_fit, workload, epochs, jax=(trainers.with_jax, workload, epochs))
        ours, sklearn, jax = (1e3 * each / epochs for each in seconds)
        ratios.append(sklearn / ours)
        row(name, epochs, ours, jax, sklearn, jax / ours, ratios[-1])
    print(f"\nGeometric mean against scikit-learn: {statistics.geometric_mean(ratios):.3g}×")


def other_uses() -> None:
    header("Use, seconds", "thalweg", "scikit-learn", "× scikit-learn")
    for name, prepare, turns in [
        ("L-BFGS, digits, 40 iterations", _lbfgs, _TURNS),
        ("Sparse 20,000 × 50,000, 0.1% filled, float32, 1 epoch", _sparse, 1),
        (f"{_CHUNKS} `partial_fit` calls of {_CHUNK_ROWS} rows", _chunks, _TURNS),
    ]:
        ours, theirs = _race(prepare, turns=turns)
        row(name, ours, theirs, theirs / ours)
    # L-BFGS has already warmed the cache for float64.
    for name, epochs, backend in [
        ("`GridSearchCV(n_jobs=2)`, digits, 60 fits, whole process", 200, "loky"),
        ("The same with one epoch a fit", 1, "loky"),
        ("The whole search, thalweg alone on joblib's threads", 200, "threading"),
    ]:
        # scikit-learn's MLP is far slower on threads, so it keeps its processes.
        turns = [
            [_search("thalweg", epochs, backend), _search("sklearn", epochs, "loky")] for _ in range(_TURNS)
        ]
        (ours, our_score), (theirs, their_score) = np.median(turns, axis=0).tolist()
        _require_same([our_score], [their_score])
        row(name, ours, theirs, theirs / ours)


def main() -> None:
    whole_fits()
    other_uses()


if __name__ == "__main__":
    main()
