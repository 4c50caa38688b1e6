"""python -m benchmarks.whole_job FOLDER: what users wait for, beside CatBoost and LightGBM, on one thread.

FOLDER has manifest.csv, with the columns name, target and task ("class" or "value"), and NAME.parquet for
each table, in random order. Two rows in three train. Every figure in × is a speed, so more is better.
"""

import argparse
import copy
import functools
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import header, row

_PREDICTED_ROWS, _EXPLAINED_ROWS = 100_000, 1000
_ENOUGH_SECONDS = 0.3


def _seconds(run: Callable[[], Any]) -> float:
    """The median of as many runs as fit in a moment, which may be one."""
    times: list[float] = []
    while sum(times) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def _for_peers(x: Any) -> Any:
    """Words become categories, and names become plain. This is not timed."""
    words = x.columns.difference(x.select_dtypes(["number", "bool"]).columns)
    x = x.assign(**{name: x[name].astype(object).fillna("").astype(str).astype("category") for name in words})
    return x.set_axis([f"column{index}" for index in range(x.shape[1])], axis=1)


class Job:
    """One table. Each model is fitted once, when a part first needs it."""

    def __init__(self, x: Any, y: Any, classifies: bool) -> None:
        self._x, self._peer_x, self._y, self._classifies = x, _for_peers(x), np.asarray(y), classifies
        within = x.groupby(self._y).cumcount().to_numpy() if classifies else np.arange(len(x))
        self.train, self.test = np.flatnonzero(within % 3 > 0), np.flatnonzero(within % 3 == 0)
        self._fits: dict[str, tuple[Any, float]] = {}

    def rows(self, library: str, rows: Any) -> Any:
        return (self._peer_x if library in ("catboost", "lightgbm") else self._x).iloc[rows]

    def estimator(self, library: str) -> Any:
        kind = "Classifier" if self._classifies else "Regressor"
        if library == "catboost":
            import catboost

            words = list(self._peer_x.select_dtypes("category"))
            return getattr(catboost, f"CatBoost{kind}")(
                random_seed=0, verbose=0, thread_count=1, allow_writing_files=False, cat_features=words
            )
        if library == "lightgbm":
            import lightgbm

            return getattr(lightgbm, f"LGBM{kind}")(random_state=0, verbose=-1, n_jobs=1)
        import thalweg

        settings = {"effort": "fast"} if library == "fast" else {}
        return getattr(thalweg, kind)(random_state=0, n_jobs=1, **settings)

    def fitted(self, library: str) -> tuple[Any, float]:
        """The model, and the seconds that it took."""
        if library not in self._fits:
            x, y, models = self.rows(library, self.train), self._y[self.train], []
            if library == "compact":
                teacher = self.fitted("default")[0]
                seconds = _seconds(lambda: models.append(teacher.compact(x)))
            else:
                seconds = _seconds(lambda: models.append(self.estimator(library).fit(x, y)))
            self._fits[library] = models[-1], seconds
        return self._fits[library]

    def predictor(self, library: str) -> Callable[[Any], Any]:
        model = self.fitted(library)[0]
        predict = model.predict_proba if self._classifies else model.predict
        # CatBoost predicts on every core, whatever it trained on.
        return functools.partial(predict, thread_count=1) if library == "catboost" else predict

    def predicting(self, library: str, rows: int = _PREDICTED_ROWS) -> float:
        predict, x = self.predictor(library), self.rows(library, np.resize(self.test, rows))
        predict(x.head(10))
        return _seconds(lambda: predict(x))

    def error(self, library: str) -> float:
        """1 − AUC for two classes, log loss for more, and RMSE for values."""
        from sklearn import metrics

        y, prediction = self._y[self.test], self.predictor(library)(self.rows(library, self.test))
        if not self._classifies:
            return float(np.sqrt(np.mean(np.square(prediction - y))))
        classes = np.asarray(self.fitted(library)[0].classes_)
        if len(classes) == 2:
            return float(1 - metrics.roc_auc_score(y == classes[1], prediction[:, 1]))
        return float(-np.log((prediction * (y[:, None] == classes)).sum(axis=1).clip(1e-15)).mean())

    def fit_beside(self, ours: str, peer: str, name: str) -> dict[str, float]:
        seconds = self.fitted(ours)[1]
        return {
            "Seconds": seconds,
            f"× {name}": self.fitted(peer)[1] / seconds,
            f"Error over {name}'s": self.error(ours) / self.error(peer),
        }

    def predict_beside(self, ours: str, peer: str, name: str) -> dict[str, float]:
        seconds = self.predicting(ours)
        return {"µs a row": 1e6 * seconds / _PREDICTED_ROWS, f"× {name}": self.predicting(peer) / seconds}

    def compact(self) -> dict[str, float]:
        return self.predict_beside("compact", "catboost", "CatBoost") | {
            "Error over the ensemble's": self.error("compact") / self.error("default"),
            "Seconds to teach": self.fitted("compact")[1],
        }

    def one_row(self) -> dict[str, float]:
        seconds = self.predicting("default", 1)
        return {
            "Milliseconds": 1e3 * seconds,
            "× CatBoost": self.predicting("catboost", 1) / seconds,
            "× LightGBM": self.predicting("lightgbm", 1) / seconds,
        }

    def explain(self) -> dict[str, float]:
        model, rows = self.fitted("default")[0], np.resize(self.test, _EXPLAINED_ROWS)
        peer, x, peer_x = self.fitted("lightgbm")[0], self.rows("default", rows), self.rows("lightgbm", rows)
        seconds = _seconds(lambda: model.explain(x))
        return {
            "Seconds": seconds,
            "× LightGBM's contributions": _seconds(lambda: peer.predict(peer_x, pred_contrib=True)) / seconds,
        }

    def warm_start(self) -> dict[str, float]:
        """Only the new tenth is given to the warm start, and all the rows to the refit."""
        new = self.test[: len(self.train) // 10]
        both = np.r_[self.train, new]
        model = copy.deepcopy(self.fitted("default")[0]).set_params(warm_start=True)
        x, began = self.rows("default", new), time.perf_counter()
        model.fit(x, self._y[new])
        seconds, x = time.perf_counter() - began, self.rows("default", both)
        return {
            "Seconds": seconds,
            "× a refit": _seconds(lambda: self.estimator("default").fit(x, self._y[both])) / seconds,
        }


PARTS: dict[str, tuple[str, Callable[[Job], dict[str, float]]]] = {
    "fit": ("Default `fit`", lambda job: job.fit_beside("default", "catboost", "CatBoost")),
    "fast": ('`effort="fast"`', lambda job: job.fit_beside("fast", "lightgbm", "LightGBM")),
    "predict": ("`predict`, 100,000 rows", lambda job: job.predict_beside("default", "lightgbm", "LightGBM")),
    "compact": ("`compact().predict`, 100,000 rows", Job.compact),
    "one-row": ("One row from a frame", Job.one_row),
    "explain": ("`explain`, 1,000 rows", Job.explain),
    "warm-start": ("Warm start, a tenth more rows", Job.warm_start),
}


def _warm_up() -> None:
    """Imports and compiled code are loaded once in a process, and belong to no table."""
    import pandas as pd

    x = pd.DataFrame(np.random.default_rng(0).integers(30, size=(400, 3)))
    job = Job(x, x[0] > 15, True)
    for library in ("fast", "catboost", "lightgbm"):
        job.predicting(library, 1)


def main(folder: Path, tables: Sequence[str] = (), parts: Sequence[str] = ()) -> None:
    import pandas as pd
    from threadpoolctl import threadpool_limits

    manifest = pd.read_csv(folder / "manifest.csv", keep_default_na=False, index_col="name")
    jobs = {}
    for name in tables or manifest.index:
        x = pd.read_parquet(folder / f"{name}.parquet")
        y = x.pop(manifest.target[name])
        jobs[name] = Job(x, y, manifest.task[name] == "class")
    with warnings.catch_warnings(action="ignore"):
        _warm_up()
        with threadpool_limits(1):
            for title, measure in (PARTS[part] for part in parts or PARTS):
                results: list[dict[str, float]] = []
                for name, job in jobs.items():
                    results.append(measure(job))
                    if len(results) == 1:
                        header(title, "Training rows", *results[0])
                    row(name, f"{len(job.train):,}", *results[-1].values())
                means = np.exp(np.log([list(each.values()) for each in results]).mean(axis=0))
                row("Geometric mean", "", *means.tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=(), metavar="NAME", help="by default, all")
    parser.add_argument("--parts", nargs="+", default=(), choices=PARTS, help="by default, all")
    main(**vars(parser.parse_args()))
