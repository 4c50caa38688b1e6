import html
import re

import numpy as np
import polars as pl
import pytest

from outcomes import outcome_of
from thalweg._base import extras
from thalweg._model.dataset import Dataset
from thalweg.report import render
from thalweg.tables.table import as_table

X = np.random.default_rng(0).normal(size=2000)
ODD = ["<script>", "$x^$", "猫"]


def page(y, classifies, images=False, **options):
    table = None if images else as_table(pl.DataFrame(dict(zip(ODD, [X, X**2, -X], strict=True))))
    given = Dataset(np.tile(X[:, None, None], (1, 2, 2)) if images else table, y)
    outcome = outcome_of(given, classifies, given, members=2, epochs=5, n_jobs=1, **options)
    outcome.model.target_names = ["$a^$", "b"][: outcome.target.shape[1]]
    text = render(outcome, title=ODD[0])
    assert len(text) < 500_000
    assert "<script" not in text
    return text


def worst_row(text):
    return re.findall(r"<td>(.*?)</td>", text.partition("Worst-predicted")[2])


def test_users_text_stays_text():
    text = page(np.array(ODD)[np.digitize(X, [-0.5, 0.5])], True)
    for word in ODD:  # Both axes of the confusion matrix, the importances, a panel and three legends.
        assert text.count(f">{html.escape(word)}</text>") == 7


@pytest.mark.parametrize("kind", ["binary", "images", "multilabel", "values", "quantiles"])
def test_a_wrong_target_heads_the_worst_rows(kind):
    row, y = X.argmax(), X.copy()
    y[row] = -50
    target = {"multilabel": np.c_[y > 0, X > 1] * 1, "values": y, "quantiles": np.c_[X, y]}.get(kind, y > 0)
    loss = "quantile" if kind == "quantiles" else None
    text = page(target, target.dtype != float, kind == "images", loss=loss)
    assert worst_row(text)[0] == str(row)


def test_a_forecast_says_so_and_shows_its_errors_over_time():
    days = np.datetime64("2020-01-01") + np.arange(len(X))
    given = Dataset(as_table(pl.DataFrame({"day": days, "x": X})), X + 1, 1 + (X > 0))
    outcome = outcome_of(given, False, members=2, epochs=3, n_jobs=1)
    text = html.unescape(render(outcome, title="sales"))
    assert "later by 'day'" in text
    assert "Rows count by their weights." in text
    assert ">2025</text>" in text.partition("Errors over time")[2].partition("</svg>")[0]


def test_a_thousand_classes_are_pooled():
    assert ">971 others</text>" in page(np.arange(2000) % 1000, True)


def test_a_missing_extra_names_its_command():
    with pytest.raises(ImportError, match=r'pip install "\.\[onnx\]"'), extras.needed("onnx"):
        raise ModuleNotFoundError(name="onnx")
