"""Test error of the default estimators beside RealMLP-TD's and LightGBM's, on one thread.

Errors carry over between machines, so the peers' are kept in peer-errors.csv; missing ones are measured.
"""

import csv
import statistics
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import NINE, SEEDS, TABLES, TUNING, UNTOUCHED, split
from benchmarks.harness import header, row

PEER_ERRORS = Path(__file__).with_name("peer-errors.csv")


class Score(NamedTuple):
    error: float
    """The error rate, or the root mean square error."""
    log_loss: float
    seconds: float


def _estimator(library: str, classifies: bool, seed: int) -> Any:
    if library == "realmlp":
        import pytabkit

        kind = pytabkit.RealMLP_TD_Classifier if classifies else pytabkit.RealMLP_TD_Regressor
        return kind(random_state=seed, n_threads=1, device="cpu")
    if library == "lightgbm":
        import lightgbm

        return (lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor)(
            random_state=seed, n_jobs=1, verbose=-1
        )
    import thalweg

    return (thalweg.Classifier if classifies else thalweg.Regressor)(random_state=seed, n_jobs=1)


def measure(library: str, table: str, seed: int) -> Score:
    x, y, test_x, test_y = split(table, seed)
    if library == "realmlp":  # It takes no missing numbers.
        x, test_x = (frame.fillna(x.median(numeric_only=True)) for frame in (x, test_x))
    model = _estimator(library, TABLES[table].classifies, seed)
    with warnings.catch_warnings(action="ignore"):
        began = time.perf_counter()
        model.fit(x, y)
        seconds = time.perf_counter() - began
        if not TABLES[table].classifies:
            return Score(float(np.sqrt(np.mean((model.predict(test_x) - test_y) ** 2))), np.nan, seconds)
        truth = (model.predict_proba(test_x) * (test_y[:, None] == model.classes_)).sum(axis=1)
        return Score(
            float(np.mean(model.predict(test_x) != test_y)), float(-np.log(truth.clip(1e-15)).mean()), seconds
        )


def peer(library: str, table: str) -> tuple[float, float]:
    """A peer's error and log loss, averaged over the seeds."""
    with PEER_ERRORS.open() as file:
        known = {int(line[2]): line[3:] for line in csv.reader(file) if line[:2] == [library, table]}
    for seed in sorted(set(SEEDS) - set(known)):
        known[seed] = [f"{value:.5g}" for value in measure(library, table, seed)[:2]]
        with PEER_ERRORS.open("a") as file:
            print(library, table, seed, *known[seed], sep=",", file=file)
    error, log_loss = np.array(list(known.values()), float).mean(axis=0)
    return error, log_loss


def errors() -> None:
    for title, tables in {"Nine": NINE, "Tuning": TUNING, "Untouched": UNTOUCHED}.items():
        header(title, "Error", "÷ RealMLP-TD", "÷ LightGBM", "Log loss ÷ LightGBM", "Fit seconds")
        ratios = []
        for table in tables:
            ours = Score(*np.mean([measure("thalweg", table, seed) for seed in SEEDS], axis=0))
            realmlp, lightgbm = peer("realmlp", table), peer("lightgbm", table)
            ratios.append([ours.error / realmlp[0], ours.error / lightgbm[0], ours.log_loss / lightgbm[1]])
            row(table, ours.error, *("" if np.isnan(ratio) else ratio for ratio in ratios[-1]), ours.seconds)
        row("Geometric mean", "", *np.exp(np.nanmean(np.log(ratios), axis=0)), "")


def fit_times(tables: tuple[str, ...] = ("concrete", "ames", "credit", "computers", "satellite")) -> None:
    header("Table", "thalweg, s", "RealMLP-TD, s", "Ratio")
    measure("thalweg", "servo", 0), measure("realmlp", "servo", 0)  # Neither pays for its imports.
    ratios = []
    for table in tables:
        ours, theirs = (measure(library, table, 0).seconds for library in ("thalweg", "realmlp"))
        ratios.append(theirs / ours)
        row(table, ours, theirs, ratios[-1])
    row("Geometric mean", "", "", statistics.geometric_mean(ratios))


def coverage() -> None:
    from thalweg import Regressor

    header("Table", "Rows inside the 90% interval, by seed")
    for table in ("diamonds", "computers", "concrete", "ames"):
        shares = []
        for seed in SEEDS:
            x, y, test_x, test_y = split(table, seed)
            low, high = (
                Regressor(loss="quantile", quantiles=(0.05, 0.95), random_state=seed)
                .fit(x, y)
                .predict_quantiles(test_x)
                .T
            )
            shares.append(f"{np.mean((low <= test_y) & (test_y <= high)):.1%}")
        row(table, ", ".join(shares))
