"""Each task and loss finds what it should."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score

from thalweg import Classifier, DivergenceError, Regressor, losses

QUICK = {"members": 4, "width": 32, "random_state": 0}
GRID = np.array([[-1.0], [0.0], [1.0]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("loss", "wanted"), [("mse", 6), ("half_sum_squares", 6), ("poisson", 6), ("mae", 3)]
)
def test_the_loss_decides_between_mean_and_median(loss, wanted, rng):
    x, y = rng.normal(size=(2000, 1)), np.resize([1, 2, 3, 4, 20], 2000)
    assert Regressor(loss=loss, **QUICK).fit(x, y).predict(GRID) == pytest.approx(wanted, abs=0.5)


@pytest.mark.parametrize("wild", [1e7, -1e20])
@pytest.mark.parametrize("loss", ["huber", "mae", "quantile"])
def test_robust_losses_ignore_wild_targets(loss, wild, rng):
    x = rng.normal(size=(1000, 1))
    y = np.where(rng.random(1000) < 0.02, wild, x[:, 0])
    assert Regressor(loss=loss, **QUICK).fit(x, y).predict(GRID) == pytest.approx(GRID[:, 0], abs=0.15)


def test_a_robust_loss_still_learns_far_targets_that_the_columns_explain(rng):
    x = rng.normal(size=(5000, 3))
    model = Regressor(loss="mae", members=2, random_state=0).fit(x, np.where(x[:, 0] > 1.6, 1e5, x[:, 1]))
    assert model.predict([[2.5, 0, 0]]) == pytest.approx(1e5, rel=0.1)


def test_quantiles_are_ordered_and_cover_their_share(rng):
    x = rng.uniform(0, 1, (8000, 2))
    y = x[:, 0] + rng.normal(size=8000) * (0.1 + x[:, 1])
    model = Regressor(loss="quantile", **QUICK).fit(x[:3000], y[:3000])
    low, middle, high = model.predict_quantiles(x[3000:]).T
    assert (low <= middle).all()
    assert (middle <= high).all()
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) == pytest.approx(0.9, abs=0.025)
    assert np.corrcoef(high - low, x[3000:, 1])[0, 1] > 0.9
    np.testing.assert_array_equal(model.predict(x[3000:]), middle)


def test_several_targets_on_different_scales(rng):
    x = rng.normal(size=(500, 2))
    y = x * [1e-3, 1e6]
    assert metrics.r2_score(y, Regressor(**QUICK).fit(x, y).predict(x), multioutput="raw_values").min() > 0.98
    assert Regressor(quantiles=[0.1, 0.5, 0.9], **QUICK).fit(x, y).predict_quantiles(x).shape == (500, 2, 3)


def test_multilabel(rng):
    x = rng.normal(size=(600, 3))
    model = Classifier(**QUICK).fit(x, x > 0)
    assert (model.predict(x) == (x > 0)).mean() > 0.97
    assert model.predict_proba(x).shape == (600, 3)


def test_probabilities_are_calibrated_despite_label_smoothing(rng):
    x = rng.normal(size=(4000, 1))
    model = Classifier(label_smoothing=0.3, **QUICK).fit(x, rng.random(4000) < expit(2 * x[:, 0]))
    assert model.predict_proba(GRID)[:, 1] == pytest.approx(expit(2 * GRID[:, 0]), abs=0.05)


@pytest.mark.parametrize(("class_weight", "wanted"), [(None, 0.2), ("balanced", 0.5), ({True: 16}, 0.8)])
def test_class_weights_move_the_probabilities(class_weight, wanted, rng):
    model = Classifier(class_weight=class_weight, **QUICK).fit(
        rng.normal(size=(2000, 1)), np.arange(2000) % 5 == 0
    )
    assert model.predict_proba(GRID)[:, 1] == pytest.approx(wanted, abs=0.07)


def test_heavy_class_weights_with_smoothing_leave_the_true_class_on_top(rng):
    y = np.arange(400) % 2
    model = Classifier(class_weight={1: 100}, label_smoothing=0.2, **QUICK).fit(y[:, None], y)
    assert model.predict([[0], [1]]).tolist() == [0, 1]


def test_sample_weights_move_the_mean(rng):
    y = np.arange(1000) % 2
    model = Regressor(**QUICK).fit(rng.normal(size=(1000, 1)), y, sample_weight=1 + 8 * y)
    assert model.predict(GRID) == pytest.approx(0.9, abs=0.05)


def test_a_custom_loss_sees_the_targets_as_given(rng):
    def expectile(raw, target):
        weight = np.where(target > raw, 0.9, 0.1)
        return (weight * (raw - target) ** 2).sum(axis=1), 2 * weight * (raw - target)

    model = Regressor(loss=losses.Custom(expectile), **QUICK).fit(
        rng.normal(size=(600, 1)), np.resize([1000, 3000], 600)
    )
    assert model.predict(GRID) == pytest.approx(2800, abs=100)


def test_the_out_of_fold_score_is_honest_on_noise(rng):
    x, y = rng.normal(size=(600, 30)), rng.integers(2, size=600)
    assert Classifier(random_state=0).fit(x, y).oof_score_ < 0.56
    assert Regressor(random_state=0).fit(x, y).oof_score_ < 0.03


def test_a_validation_set_stops_groups_from_leaking(rng):
    group = np.repeat(np.arange(60), 10)
    x, y = rng.normal(size=(60, 5))[group], rng.normal(size=60)[group]
    assert Regressor(split="random", **QUICK).fit(x, y).oof_score_ > 0.6
    assert Regressor(**QUICK).fit(x[:400], y[:400], X_val=x[400:], y_val=y[400:]).oof_score_ < 0.3


def test_the_scores_are_scikit_learns(rng):
    x = rng.normal(size=(300, 2))
    y, weights = x[:, 0] + rng.normal(size=300), rng.uniform(0.5, 2, 300)
    model = Classifier(**QUICK).fit(x, y > 0, weights)
    rows, probability = model.oof_rows_, model.oof_prediction_[:, 1]
    truth, weighted = y[rows] > 0, {"sample_weight": weights[rows]}
    assert model.oof_scores_ == pytest.approx(
        {
            "rows": len(rows),
            "accuracy": metrics.accuracy_score(truth, probability > 0.5, **weighted),
            "cross_entropy": metrics.log_loss(truth, probability, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, probability > 0.5, **weighted),
            "macro_f1": metrics.f1_score(truth, probability > 0.5, average="macro", **weighted),
            "average_precision": metrics.average_precision_score(truth, probability, **weighted),
            "roc_auc": metrics.roc_auc_score(truth, probability, **weighted),
        }
    )
    model = Regressor(**QUICK).fit(x, y, weights)
    rows, prediction = model.oof_rows_, model.oof_prediction_
    assert model.oof_score_ == pytest.approx(
        metrics.r2_score(y[rows], prediction, sample_weight=weights[rows])
    )


@pytest.mark.parametrize("column", range(4))
def test_iris_is_about_as_good_as_linear_regression(column):
    table = load_iris().data
    x, y, folds = np.delete(table, column, axis=1), table[:, column], KFold(3, shuffle=True, random_state=0)
    ours, linear = (
        -cross_val_score(model, x, y, cv=folds, scoring="neg_root_mean_squared_error").mean()
        for model in (Regressor(random_state=0), LinearRegression())
    )
    assert ours < 1.12 * linear


def test_two_rows_and_a_class_of_one_row():
    assert set(Classifier(random_state=0).fit([[0], [1]], ["a", "b"]).predict([[0], [1]])) <= {"a", "b"}
    assert 1 <= Regressor(random_state=0).fit([[0], [1]], [1, 2]).predict([[0.5]])[0] <= 2
    x = np.r_[np.linspace(-2, -1, 20), np.linspace(1, 2, 20), 9][:, None]
    model = Classifier(random_state=0).fit(x, ["a"] * 20 + ["b"] * 20 + ["rare"])
    assert model.classes_.tolist() == ["a", "b", "rare"]
    assert model.predict([[-1.5], [1.5]]).tolist() == ["a", "b"]


def test_a_time_limit_shortens_the_schedule_and_still_gives_a_model(penguins):
    model = Classifier(epochs=10**7, time_limit=1, random_state=0).fit(*penguins)
    assert all(len(history) < 10**6 for history in model.histories_)
    assert model.score(*penguins) > 0.9


def test_weight_decay_shrinks_the_parameters(penguins):
    def size(strength):
        model = Classifier(weight_decay=strength, **QUICK).fit(*penguins)
        return losses.weight_decay([each.state.parameters for each in model.model_.networks], 1)

    assert size(1e-2) < 0.8 * size(0)


@pytest.mark.parametrize("seed", range(4))
def test_poisson_on_a_few_steep_counts(seed):
    x = np.random.default_rng(seed).normal(size=(40, 4))
    y = np.exp(2 + 1.5 * x[:, 0]).round()
    assert Regressor(loss="poisson", random_state=seed).fit(x, y).score(x, y) > 0.7


def test_a_rate_that_the_recipe_chose_is_lowered_until_it_is_stable(rng):
    def steep(raw, target):
        error = np.clip(30 * (raw - target), -80, 80)
        return np.cosh(error).sum(axis=1), 30 * np.sinh(error)

    x = rng.uniform(-1, 1, (300, 2))
    model = Regressor(loss=losses.Custom(steep), members=2, random_state=0)
    assert model.fit(x, 0.05 * x[:, 0]).oof_score_ > 0.9
    with pytest.raises(DivergenceError):
        model.set_params(learning_rate=0.4).fit(x, 0.05 * x[:, 0])


def test_a_short_fit_keeps_weights_that_do_not_lag(rng):
    x = rng.normal(size=(6000, 2))
    assert Regressor(epochs=2, **QUICK).fit(x, x[:, 0] * x[:, 1]).oof_score_ > 0.95


@pytest.mark.parametrize(
    ("levels", "shares"),
    [((0.1, 0.9), (0.5, 0.5)), ((0.05, 0.4, 0.8), (0, 0.75, 0.25)), ((0.7, 0.9), (1, 0))],
)
def test_without_the_median_among_the_quantiles_predict_reads_between_them(levels, shares):
    x = np.random.default_rng(0).normal(size=(200, 2))
    model = Regressor(loss="quantile", quantiles=levels, members=1, epochs=3, random_state=0).fit(
        x[:, :1], x.sum(axis=1)
    )
    np.testing.assert_allclose(model.predict(x[:, :1]), model.predict_quantiles(x[:, :1]) @ shares, atol=1e-9)
