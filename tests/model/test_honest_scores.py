"""Printed scores, probabilities and intervals are borne out by new rows, with no option given."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import thalweg
from dependent_rows import drifting, noise_five_times, visits
from thalweg import Classifier, Regressor

QUICK = {"members": 4, "width": 48, "random_state": 0}


def rmse(model, x, y):
    return metrics.root_mean_squared_error(y, model.predict(x))


def test_rows_in_time_order_are_judged_on_later_rows():
    x, y = drifting(6000)
    past, future = slice(4000), slice(4000, None)
    model = Classifier(**QUICK).fit(x[past], y[past] > 0)
    at_random = Classifier(split="random", **QUICK).fit(x[past], y[past] > 0)
    real, real_at_random = (
        metrics.roc_auc_score(y[future] > 0, each.predict_proba(x[future])[:, 1])
        for each in (model, at_random)
    )
    assert "later by 'day'" in model.split_
    assert model.oof_rows_.min() >= 1600
    assert model.oof_scores_["roc_auc"] == pytest.approx(real, abs=0.05)
    assert at_random.oof_scores_["roc_auc"] > real_at_random + 0.1
    assert real > real_at_random - 0.005


def test_the_folds_find_a_trend_and_a_season():
    rng, day = np.random.default_rng(0), np.arange(1460).repeat(2)
    x = pd.DataFrame({"date": np.datetime64("2020-01-01") + day, "a": rng.normal(size=len(day))})
    y = day / 200 + 2 * np.sin(2 * np.pi * day / 365.25) + x["a"] + 0.3 * rng.normal(size=len(day))
    model = Regressor(**QUICK).fit(x[day < 1200], y[day < 1200])
    assert "a trend and a season" in model.split_
    assert rmse(model, x[day >= 1200], y[day >= 1200]) < 0.7


def test_the_latest_rows_still_train_the_final_model():
    rng, day = np.random.default_rng(0), np.arange(2000) // 4
    shop = np.where((day > 450) & (rng.random(2000) < 0.5), "new", "old")
    x = pd.DataFrame({"day": day, "shop": shop, "a": rng.normal(size=2000)})
    model = Regressor(**QUICK).fit(x, x["a"] + 5 * (shop == "new") + 0.1 * rng.normal(size=2000))
    assert model.predict(pd.DataFrame({"day": [501], "shop": "new", "a": 0.0})) == pytest.approx(5, abs=0.7)


def test_shuffled_rows_with_a_date_lose_nothing_and_a_time_column_says_it_outright():
    x, y = drifting(3000)
    order = np.random.default_rng(0).permutation(3000)
    x, y = x.iloc[order], y[order]
    model = Regressor(**QUICK).fit(x, y)
    np.testing.assert_array_equal(model.predict(x), Regressor(split="random", **QUICK).fit(x, y).predict(x))
    named = Regressor(time_column="day", **QUICK).fit(x, y)
    assert x["day"].iloc[named.oof_rows_].min() >= x["day"].quantile(0.4)
    assert named.oof_score_ < model.oof_score_ - 0.1


def test_a_date_that_only_follows_the_sorted_classes_is_no_time():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"day": np.arange(300) // 3, "a": np.arange(300) // 100 + 0.2 * rng.normal(size=300)})
    assert "at random" in Classifier(**QUICK).fit(x, np.arange(300) // 100).split_


@pytest.mark.parametrize("loss", ["quantile", "gaussian"])
def test_intervals_cover_later_months(loss):
    x, y = drifting(9000, seed=2)
    model = Regressor(loss=loss, **QUICK).fit(x[:6000], y[:6000])
    if loss == "quantile":
        low, _, high = model.predict_quantiles(x[6000:]).T
    else:
        mean, spread = model.predict(x[6000:], return_std=True)
        low, high = mean - 1.645 * spread, mean + 1.645 * spread
    assert 0.82 < np.mean((low <= y[6000:]) & (y[6000:] <= high)) < 0.96


def test_intervals_cover_new_countries():
    rng, country = np.random.default_rng(0), np.arange(3600) // 12
    x = pd.DataFrame({"country": [f"c{each}x" for each in country], "year": np.arange(3600) % 12})
    x["wealth"] = rng.normal(size=300)[country] + 0.1 * rng.normal(size=3600)
    y = x["wealth"] + rng.normal(size=300)[country] + 0.1 * x["year"] + 0.1 * rng.normal(size=3600)
    model = Regressor(loss="quantile", **QUICK).fit(x[:1800], y[:1800])
    low, _, high = model.predict_quantiles(x[1800:]).T
    assert 0.82 < np.mean((low <= y[1800:]) & (y[1800:] <= high)) < 0.96
    assert "new values of 'country'" in model.split_


def test_printed_coverage_is_not_that_of_the_rows_that_set_the_shift():
    """On those it would be 90% exactly, however wrong the intervals are later on."""
    rng, day = np.random.default_rng(0), np.arange(2000)
    x = pd.DataFrame({"day": day // 2, "a": rng.normal(size=2000)})
    y = x["a"] + rng.normal(size=2000) * np.exp(np.maximum(0, day - 1200) / 150)
    assert Regressor(loss="quantile", **QUICK).fit(x, y).oof_scores_["coverage"] < 0.85


@pytest.mark.parametrize("settings", [{"random_state": 0}, QUICK])
def test_copies_of_noise_score_as_noise(settings):
    model = Classifier(**settings).fit(*noise_five_times())
    assert model.oof_score_ == pytest.approx(0.5, abs=0.1)
    assert "Copies of a row" in model.split_


def test_oversampling_by_copies_is_as_good_as_weights():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9500, 8))
    y = rng.random(9500) < expit(1.2 * x[:, 0] + x[:, 1] * x[:, 2] / 2 - 2.8)
    times = np.where(y[:1500], 9, 1)
    copied = Classifier(random_state=0).fit(x[:1500].repeat(times, axis=0), y[:1500].repeat(times))
    weighted = Classifier(random_state=0).fit(x[:1500], y[:1500], times)
    real, by_weights = (
        metrics.roc_auc_score(y[1500:], each.predict_proba(x[1500:])[:, 1]) for each in (copied, weighted)
    )
    assert real > by_weights - 0.015
    assert copied.oof_scores_["roc_auc"] == pytest.approx(real, abs=0.06)


@pytest.mark.parametrize("levels", [1000, 10**6])
def test_levels_that_only_copies_repeat_do_not_mark_their_class(levels):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {"a": rng.normal(size=4000), "code": [f"c{each}x" for each in rng.integers(levels, size=4000)]}
    )
    y = rng.random(4000) < expit(1.5 * x["a"] - 2.5)
    copied = np.arange(1000).repeat(np.where(y[:1000], 8, 1))
    model = Classifier(**QUICK).fit(x.iloc[copied], y[copied])
    real = metrics.roc_auc_score(y[1000:], model.predict_proba(x[1000:])[:, 1])
    assert real > 0.8
    assert model.oof_scores_["roc_auc"] == pytest.approx(real, abs=0.07)


def test_copies_that_recur_are_still_profited_from(tmp_path):
    x, y = noise_five_times()
    Classifier(**QUICK).fit(x, y).save(tmp_path / "model")
    model = thalweg.load(tmp_path / "model")
    assert model.score(x, y) == 1
    assert np.abs(model.predict_proba(x + 0.01)[:, 0] - 0.5).mean() < 0.12


def test_rows_that_repeat_because_the_columns_have_few_values_are_no_copies():
    x = np.random.default_rng(0).integers(4, size=(2000, 3))
    model = Classifier(**QUICK).fit(x, x.sum(axis=1) % 2)
    assert "at random" in model.split_
    assert model.oof_score_ > 0.95


@pytest.mark.parametrize("spelling", ["P{}", "{}"])
def test_a_repeated_identifier_is_judged_on_new_ones(spelling):
    (x, y), (new_x, new_y) = visits(150, spelling), visits(1000, spelling, first=150)
    model = Classifier(random_state=0).fit(x, y)
    probability = model.predict_proba(new_x)[:, 1]
    assert metrics.log_loss(new_y, probability) < 0.66
    assert model.oof_scores_["roc_auc"] == pytest.approx(metrics.roc_auc_score(new_y, probability), abs=0.1)
    assert "new values of 'patient_id'" in model.split_
    assert model.score(x, y) > 0.98  # A known patient is still known.


def test_levels_that_recur_keep_their_score():
    rng = np.random.default_rng(0)
    town = rng.integers(100, size=2000)
    x = pd.DataFrame({"town": [f"t{each}x" for each in town], "a": rng.normal(size=2000)})
    model = Regressor(**QUICK).fit(x, 3 * rng.normal(size=100)[town] + x["a"])
    assert model.oof_score_ > 0.95
    assert "For new values of 'town', rmse is" in model.split_


@pytest.mark.parametrize("how", ["groups", "group_column"])
def test_groups_can_be_said_outright(how):
    x, y = visits(100, "P{}")
    if how == "groups":
        model = Classifier(**QUICK).fit(x.drop(columns="patient_id"), y, groups=x["patient_id"])
    else:
        model = Classifier(group_column="ward", **QUICK).fit(x.rename(columns={"patient_id": "ward"}), y)
    assert model.oof_scores_["roc_auc"] < 0.85
    assert Classifier(split="random", **QUICK).fit(x, y).oof_scores_["roc_auc"] > 0.98


def test_time_and_groups_together():
    x, y = drifting(3000)
    x["site"] = [f"s{each}x" for each in np.arange(3000) % 30]
    model = Regressor(time_column="day", group_column="site", **QUICK).fit(x, y)
    assert x["site"].iloc[model.oof_rows_].nunique() < 20
    assert model.oof_rows_.min() >= 1200


@pytest.mark.parametrize(
    ("settings", "groups", "message"),
    [
        ({"time_column": "dya"}, None, "no column 'dya'"),
        ({"time_column": "patient_id"}, None, "must hold dates or numbers"),
        ({"split": "random", "group_column": "patient_id"}, None, "ignores time and groups"),
        ({"split": "time"}, None, "The choices are: auto, random"),
        ({"group_column": "patient_id"}, range(300), "but not both"),
        ({}, range(5), "a value for each of 300 rows"),
        ({}, [1] * 300, "only one group"),
    ],
)
def test_a_split_that_cannot_be_made_is_named(settings, groups, message):
    with pytest.raises(ValueError, match=message):
        Classifier(**settings).fit(*visits(30, "P{}"), groups=groups)


@pytest.mark.parametrize(("rows", "intercept"), [(200_000, -7.3), (6000, -4.5)])
def test_rare_events_get_their_risk(rows, intercept):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows + 100_000, 5))
    risk = expit(intercept + x[:, 0] + x[:, 1] / 2)
    model = Classifier(random_state=0).fit(x[:rows], rng.random(rows) < risk[:rows])
    stated = model.predict_proba(x[rows:])[:, 1]
    for chosen in (stated > np.quantile(stated, 0.99), stated > 0):
        assert 1 / 1.3 < stated[chosen].mean() / risk[rows:][chosen].mean() < 1.3


@pytest.mark.parametrize("several", ["classes", "labels"])
def test_a_rare_class_or_label_among_others_gets_its_risk(several):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90_000, 3))
    logits = x + np.array([0, -1, -6.5])
    if several == "classes":
        risk = softmax(logits, axis=1)
        y = (rng.random((len(x), 1)) > risk.cumsum(axis=1)[:, :2]).sum(axis=1)
    else:
        risk = expit(logits)
        y = rng.random(risk.shape) < risk
    model = Classifier(random_state=0).fit(x[:60_000], y[:60_000])
    stated = model.predict_proba(x[60_000:])[:, 2]
    # A hundred events leave even the true kind of model a fifth off the true risk, so it is the yardstick.
    exact = LogisticRegression(C=1e6, tol=1e-8, max_iter=1000)
    best = exact.fit(x[:60_000], y[:60_000] if y.ndim == 1 else y[:60_000, 2]).predict_proba(x[60_000:])[
        :, -1
    ]
    for chosen in (stated > np.quantile(stated, 0.99), stated > 0):
        assert 1 / 1.2 < stated[chosen].mean() / best[chosen].mean() < 1.2


@pytest.mark.parametrize(
    ("rows", "settings"), [(11, {"random_state": 0}), (300, {"random_state": 0}), (300, QUICK)]
)
def test_a_trend_is_carried_beyond_the_training_range(rows, settings):
    x = np.linspace(0, 10, rows)[:, None]
    model = Regressor(**settings).fit(x, 2 * x[:, 0] + 1)
    assert model.predict([[-1], [11], [12]]) == pytest.approx([-1, 23, 25], abs=0.7)
    assert model.predict([[1e9]]) < 42


@pytest.mark.parametrize("wild", ["input", "target"])
def test_one_wild_training_value_does_little_harm_to_the_trend(wild):
    x = np.linspace(0, 10, 300)[:, None]
    y = 2 * x[:, 0] + 1
    (x if wild == "input" else y)[150] = 1e6
    model = Regressor(loss="mae" if wild == "target" else "mse", random_state=0).fit(x, y)
    assert model.predict([[2], [12]]) == pytest.approx([5, 25], abs=1.5)


def test_a_curve_that_has_levelled_off_stays_level():
    x = np.linspace(0, 10, 500)[:, None]
    assert Regressor(**QUICK).fit(x, np.tanh(x[:, 0])).predict([[18]]) == pytest.approx(1, abs=0.05)


def test_a_strong_trend_is_kept_though_the_earliest_fold_cannot_learn_it():
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    size = np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600))
    colour, shop = rng.choice(["red", "green", "blue"], 600), rng.integers(30, size=600)
    x = pd.DataFrame({"size": size, "colour": colour, "shop": [f"S{each}" for each in shop]})
    x["day"] = start + pd.to_timedelta(rng.integers(150, size=600), "D")
    steady = np.nan_to_num(size) + (colour == "red") + shop % 3 / 2 + rng.normal(size=600) / 2
    x = x.sort_values("day")
    model = Regressor(random_state=0).fit(x, steady[x.index] + np.arange(600) / 30)
    assert model.split_.endswith("The time enters as a trend.")
    now, later = (model.predict(x.assign(day=start + pd.Timedelta(days=days))).mean() for days in (150, 180))
    assert 2 < later - now < 5  # It is truly 4, and the gentler of two slopes is carried on.
