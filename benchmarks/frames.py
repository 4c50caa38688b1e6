"""The estimators from pandas and Polars: what encoding costs, and one row beside a scikit-learn pipeline."""

import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness import Contender, best, header, race, row

_NUMBERS, _WORDS = [f"number{index}" for index in range(16)], [f"word{index}" for index in range(4)]


def mixed_frame(library: str, rows: int) -> tuple[Any, Any]:
    """16 columns of numbers, one with gaps, and 4 of words with 3 to 300 levels."""
    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {name: rng.standard_normal(rows) for name in _NUMBERS}
    y = np.sin(2 * columns["number0"]) + columns["number1"] * columns["number2"] + (columns["number3"] > 1)
    columns["number4"][rng.random(rows) < 0.1] = np.nan
    for name, levels in zip(_WORDS, (3, 10, 30, 300), strict=True):
        codes = rng.integers(levels, size=rows)
        columns[name] = np.array([f"level {code}" for code in range(levels)])[codes]
        y += 0.3 * rng.standard_normal(levels)[codes]
    return __import__(library).DataFrame(columns), y + 0.3 * rng.standard_normal(rows)


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def _one_row(library: str, ours: bool) -> Callable[[], Any]:
    x, y = mixed_frame(library, 1000)
    if ours:
        from thalweg import Regressor

        model = Regressor(random_state=0)
    else:
        from sklearn import compose, impute, neural_network, pipeline, preprocessing

        warnings.simplefilter("ignore")
        numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
        words = preprocessing.OneHotEncoder(handle_unknown="ignore")
        encoder = compose.make_column_transformer((numbers, _NUMBERS), (words, _WORDS))
        model = pipeline.make_pipeline(encoder, neural_network.MLPRegressor(max_iter=5))
    model, first = model.fit(x, y), x.head(1)
    return lambda: model.predict(first)


def main() -> None:
    from thalweg import Regressor
    from thalweg.tables import Schema, as_table

    def encode(frame: Any) -> None:
        table = as_table(frame)
        Schema.learn(table).encode(table)

    Regressor(epochs=1).fit(*mixed_frame("pandas", 100))
    header(
        "Frame",
        "Rows",
        "`fit`, s",
        "Encoding's share, first call",
        "Later calls",
        "`predict`, s",
        "Out-of-fold RMSE (noise is 0.3)",
    )
    for library in ("pandas", "polars"):
        for rows in (1000, 1_000_000):
            x, y = mixed_frame(library, rows)
            first, *later = (_timed(encode, x)[0] for _ in range(3))
            fitting, model = _timed(Regressor(random_state=0).fit, x, y)
            row(
                library,
                f"{rows:,}",
                fitting,
                f"{first / fitting:.1%}",
                f"{statistics.mean(later) / fitting:.1%}",
                _timed(model.predict, x)[0],
                model.oof_scores_["rmse"],
            )
    header("One row from", "`predict`, ms", "× a scikit-learn pipeline")
    for library in ("pandas", "polars"):
        results = race(
            {(ours, 0): Contender(_one_row, (library, ours == "ours")) for ours in ("ours", "theirs")}
        )
        row(library, best(results, "ours") * 1e3, best(results, "theirs") / best(results, "ours"))
