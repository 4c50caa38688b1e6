"""A monotone constraint holds for every row, even against the data and beyond its range."""

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg import Classifier, Regressor

GRID = np.r_[-1e12, -50, np.linspace(-6, 6, 61), 50, 1e12]
QUICK = {"members": 3, "epochs": 10, "width": 32, "random_state": 0}


def wavy(rows, seed=0):
    """The truth falls with `a` in places and in one town. Each value of `a` has an effect of its own."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-3, 3, (2, rows)).round(1)
    town = rng.integers(20, size=rows)
    y = (
        np.where(town == 0, -a, a)
        + np.sin(4 * a)
        + np.cos(100 * a)
        + np.abs(b) * 2
        + rng.normal(0, 0.1, rows)
    )
    return pd.DataFrame(
        {"a": np.where(rng.random(rows) < 0.05, np.nan, a), "b": b, "town": town.astype(str)}
    ).assign(town=lambda frame: "T" + frame["town"]), y


def steps(predict, x, column="a", grid=GRID):
    """The changes of each row's prediction along the grid."""
    rows = x.iloc[np.tile(np.arange(len(x)), len(grid))].assign(**{column: np.repeat(grid, len(x))})
    return np.diff(predict(rows).reshape(len(grid), len(x), -1), axis=0)


pytestmark = pytest.mark.filterwarnings("ignore::thalweg.DataWarning")


def test_without_a_constraint_these_rows_break_it():
    x, y = wavy(1500)
    assert steps(Regressor(**QUICK).fit(x, y).predict, x[:100]).min() < -0.01


@pytest.mark.parametrize(
    "settings",
    [{}, {"depth": 0}, {"activation": "tanh"}, {"loss": "gaussian"}, {"quantiles": (0.1, 0.5, 0.9)}],
    ids=str,
)
def test_a_value_never_falls_and_free_columns_still_bend(settings):
    x, y = wavy(1500)
    model = Regressor(monotonic_cst={"A": 1}, **QUICK | settings).fit(x, y)
    predict = model.predict_quantiles if "quantiles" in settings else model.predict
    assert steps(predict, x[:100]).min() > -1e-5
    assert model.oof_score_ > 0.6
    along_b = steps(model.predict, x[:20], "b", np.array([-3, 0, 3])).mean(axis=(1, 2))
    assert along_b[0] < -3 < 3 < along_b[1]


@pytest.mark.parametrize("loss", [None, "cross_entropy"])
def test_the_second_class_never_gains(loss):
    x, y = wavy(1000)
    model = Classifier(monotonic_cst=[-1, 0, 0], loss=loss, **QUICK).fit(x, np.where(y > 3, "no", "yes"))
    changes = steps(lambda rows: model.predict_proba(rows)[:, 1], x[:100])
    assert changes.max() < 1e-6
    assert changes.sum(axis=0).mean() < -0.5


def test_both_bends_are_learned():
    x = np.random.default_rng(0).uniform(-3, 3, (1000, 2))
    y = np.maximum(x.sum(axis=1), 0) - np.maximum(-2 - x[:, 0], 0) * 4 + np.minimum(x[:, 0], x[:, 1])
    assert Regressor(monotonic_cst=[1, 1], members=2, random_state=0).fit(x, y).oof_score_ > 0.99


def test_the_default_recipe_keeps_it_among_copies_and_through_saving_updating_and_compacting(tmp_path):
    x, y = wavy(150)
    x, y = pd.concat([x] * 3), np.tile(y, 3)
    assert Regressor(**QUICK).fit(x, y).model_.recall is not None
    Regressor(monotonic_cst={"a": 1}, random_state=0).fit(x, y).save(tmp_path / "model")
    model = thalweg.load(tmp_path / "model")
    grid = np.unique(np.r_[GRID, x["a"].dropna()])
    assert steps(model.predict, x[:150], grid=grid).min() > -1e-5
    new, y = wavy(600, 1)
    model.set_params(warm_start=True).fit(new, y - 1.5 * new["a"].fillna(0))
    assert "as they were" not in model.split_
    for each in (model, model.compact(new)):
        assert steps(each.predict, x[:50], grid=grid).min() > -1e-5


@pytest.mark.parametrize("time_column", [None, "day"])
def test_a_date_has_no_season_or_weekday_left(time_column):
    days = np.random.default_rng(0).integers(900, size=800)
    x = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    y = days / 200 + (days % 7 == 0) + np.sin(days / 58)
    model = Regressor(monotonic_cst={"day": 1}, time_column=time_column, **QUICK).fit(x, y)
    changes = np.diff(model.predict(pd.DataFrame({"day": pd.date_range("2019-01-01", "2024-01-01")})))
    assert changes.min() > -1e-5
    assert time_column or changes.sum() > 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"towns": 1}}, "no column 'towns'.*'town'"),
        ({"monotonic_cst": {"town": 1}}, "needs numbers or dates, but column 'town'"),
        ({"monotonic_cst": {"a": 2}}, "takes 1, -1 or 0"),
        ({"monotonic_cst": "a"}, "must be a dict"),
        ({"monotonic_cst": [1, 0]}, "2 entries, but there are 3 columns"),
        ({"monotonic_cst": {"a": 1, "A": -1}}, "both increasing and decreasing"),
        ({"monotonic_cst": {"a": 1}, "activation": "gelu"}, "gelu is not monotone"),
        ({"monotonic_cst": {"a": 1}}, "values or two classes"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Classifier(**settings).fit(wavy(90)[0], np.arange(90) % 3)
