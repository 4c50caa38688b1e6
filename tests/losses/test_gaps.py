"""Several targets, each known in some of the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from reference import random_target
from thalweg import FNN, Classifier, Regressor, losses
from thalweg._model.task import Classes, Values
from thalweg._model.validation.scores import scores

QUICK = {"members": 4, "width": 32, "random_state": 0}
SEVERAL_TARGETS = [name for name in losses.LOSSES if name != "cross_entropy"]


def with_gaps(y, share, rng):
    """Every row keeps at least one target."""
    gaps = rng.random(y.shape) < share
    gaps[np.arange(len(y)), rng.integers(y.shape[1], size=len(y))] = False
    return np.where(gaps, np.nan, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", SEVERAL_TARGETS)
def test_a_gap_adds_nothing_to_the_loss_or_its_gradient(name, dtype, rng):
    plain = losses.get(name)
    each = plain.outputs_per_target
    raw, target = rng.normal(size=(37, 3 * each)).astype(dtype), random_target(plain, 37, 3 * each, rng)
    gappy = with_gaps(target, 0.5, rng).astype(dtype)
    value, gradient = plain.skipping_gaps().value_and_gradient(raw, gappy)
    known = ~np.isnan(gappy)
    whole = plain.value_and_gradient(raw, target.astype(dtype))[1]
    assert_array_equal(gradient, whole * known.repeat(each, axis=1))
    of_known = plain(raw.reshape(37, 3, each)[known], target[known])
    assert value == pytest.approx(of_known * known.mean() * (3 if plain.sums_outputs else 1), rel=1e-5)


@pytest.mark.parametrize("name", SEVERAL_TARGETS)
def test_networks_and_public_losses_refuse_gaps(name):
    outputs = 2 * losses.get(name).outputs_per_target
    with pytest.raises(ValueError, match="target is nan at row 0"):
        losses.get(name)(np.zeros((1, outputs)), [[1, np.nan]])
    with pytest.raises(ValueError, match="is nan at row 0"):
        FNN([1, outputs], loss=name).fit([[0]], [[1, np.nan]])


@pytest.mark.parametrize("loss", ["mse", "mae", "quantile", "gamma", "gaussian"])
def test_each_value_learns_from_the_rows_that_have_it(loss, rng):
    x = rng.uniform(1, 2, (600, 3))
    truth = x * [1, 100, 1e4]
    y = with_gaps(truth * rng.normal(1, 0.02, x.shape), 0.8, rng)
    model = Regressor(loss=loss, **QUICK).fit(x, y)
    assert metrics.r2_score(truth, model.predict(x), multioutput="raw_values").min() > 0.95


def test_each_label_learns_from_the_rows_that_have_it(rng):
    x = rng.normal(size=(600, 3))
    model = Classifier(label_smoothing=0.05, **QUICK).fit(x, with_gaps(x > 0, 0.8, rng))
    assert (model.predict(x) == (x > 0)).mean() > 0.95


def test_each_value_is_scored_on_its_own_rows(rng):
    y, weights = with_gaps(rng.normal(5, [1, 10], (80, 2)), 0.5, rng), rng.random(80)
    task, raw = Values.learn(y, "mse"), rng.normal(size=(80, 2))
    measured = scores(task, raw, task.encode(y), weights, ["a", "b"])
    for name, truth, point in zip("ab", y.T, task.decode(raw).T, strict=True):
        rows = ~np.isnan(truth)
        for key, metric in [("rmse", metrics.root_mean_squared_error), ("r2", metrics.r2_score)]:
            wanted = metric(truth[rows], point[rows], sample_weight=weights[rows])
            assert measured[f"{key}[{name}]"] == pytest.approx(wanted)
    assert measured["mae"] == pytest.approx((measured["mae[a]"] + measured["mae[b]"]) / 2)
    y[:, 0] = np.nan
    assert [key for key in scores(task, raw, y) if key.startswith("rmse")] == ["rmse", "rmse[1]"]


def test_each_label_is_scored_on_its_own_rows():
    y = [[1, np.nan], [0, 1], [np.nan, 0]]
    task = Classes.learn(y, None)
    measured = scores(task, np.full((3, 2), np.log(3)), task.encode(y))
    assert measured["accuracy"] == pytest.approx(1 / 3)
    assert measured["accuracy[0]"] == measured["label_accuracy"] == 0.5
    assert measured["cross_entropy[1]"] == pytest.approx(-np.log(0.75 * 0.25) / 2)


def test_scaling_constant_and_strata_look_past_gaps():
    y = pd.DataFrame({"a": [1, 2, 3, 6], "b": pd.array([10, None, 30, None], "Int64")})
    task = Values.learn(y, "mse")
    target = task.encode(y)
    assert_allclose(task.centre, [3, 20])
    assert_allclose(task.best_constant(target, np.array([1.0, 1, 3, 0])), [2.4, 25])
    assert_array_equal(task.strata(target), [10, 30, 30, 30])


@pytest.mark.parametrize(
    ("y", "loss", "message"),
    [
        ([1, np.nan], "mse", "nan at row 1"),
        ([[1, np.nan], [2, np.nan]], "mse", "Column 1 of the target is missing in every row"),
        ([[1, np.nan], [2, np.inf]], "mse", "inf at row 1, column 1"),
        ([[1, np.nan], [2, -1]], "poisson", "-1 at row 1, column 1"),
        ([[1, np.nan], [2, 3]], losses.Custom(None), "row 0, column 1, and a custom loss cannot skip"),
    ],
)
def test_what_is_still_refused(y, loss, message):
    with pytest.raises(ValueError, match=message):
        Values.learn(y, loss)
