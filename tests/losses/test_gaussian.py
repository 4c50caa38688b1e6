"""A mean and a spread for each row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from thalweg import FNN, Regressor, losses
from thalweg._model.task import Values
from thalweg._model.validation.scores import scores

QUICK = {"members": 4, "width": 32, "random_state": 0}


def predict(model, x):
    task, prediction = model.model_.task, model.model_.predict(model._data(x), 1)
    return task.point(prediction), task.spread_of(prediction)


def test_a_network_finds_the_mean_and_the_standard_deviation():
    y = np.array([1, 2, 3, 4, 20])
    net = FNN([1, 2], loss="gaussian", random_state=0)
    net.fit(np.zeros(5), y, epochs=1500, learning_rate=0.1)
    assert net.infer([0]) == pytest.approx([6, y.std()], rel=0.01)


def test_a_regressors_spread_follows_the_noise_and_covers_its_share(rng):
    x = rng.uniform(0, 1, (8000, 2))
    noise = 100 * (0.1 + x[:, 1])
    y = 5000 + 300 * x[:, 0] + rng.normal(0, noise)
    mean, spread = predict(Regressor(loss="gaussian", **QUICK).fit(x[:3000], y[:3000]), x[3000:])
    assert np.median(np.abs(spread / noise[3000:] - 1)) < 0.1
    assert np.mean(np.abs(y[3000:] - mean) < 1.645 * spread) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("slope", [0, 2])
def test_a_target_with_no_noise(slope, rng):
    x = rng.uniform(0, 1, (300, 1))
    mean, spread = predict(Regressor(loss="gaussian", **QUICK).fit(x, 7 + slope * x[:, 0]), [[0.5]])
    assert mean == pytest.approx(7 + slope / 2, abs=0.05)
    assert 0 < spread < 0.1


def test_pooling_gives_the_variance_of_the_mixture():
    members = np.array([[[0, np.log(2), 5, 0]], [[4, np.log(2), 5, 0]]])
    shares = np.array([0.25, 0.75])
    pooled = losses.Gaussian().pool(np.tensordot(shares, members, 1), members, shares)
    assert_allclose(losses.Gaussian().predict(pooled), [[3, np.sqrt(4 + 0.25 * 9 + 0.75 * 1), 5, 1]])


def test_the_offset_scales_spreads_to_the_errors_but_not_to_a_wild_one(rng):
    target = rng.normal(0, [3, 0.5], (5000, 2))
    target[::2, 1], target[0, 0] = np.nan, 1e9
    offset = losses.Gaussian().offset_for(np.zeros((5000, 4)), target, None)
    assert losses.Gaussian().predict(offset) == pytest.approx([0, 3, 0, 0.5], rel=0.05)


def test_scores_and_columns_are_in_the_targets_units(rng):
    y, raw = rng.normal(100, 20, 200), rng.normal(0, 0.3, (200, 2))
    task = Values.learn(y, "gaussian")
    columns = task.details(task.decode(raw))
    assert list(columns) == ["prediction", "std"]
    mean, spread = columns.values()
    assert_allclose([mean, spread], [y.mean() + y.std() * raw[:, 0], y.std() * np.exp(raw[:, 1])])
    assert_array_equal(task.spread_of(task.decode(raw)), spread)
    measured, (low, high) = scores(task, raw, task.encode(y)), stats.norm.interval(0.9, mean, spread)
    assert measured["negative_log_likelihood"] == pytest.approx(-stats.norm.logpdf(y, mean, spread).mean())
    assert measured["coverage"] == pytest.approx(np.mean((low <= y) & (y <= high)))


def test_a_wild_output_gives_a_bounded_spread():
    task = Values.learn([10, 20], "gaussian")
    assert task.decode(np.array([[1e30, 1e30]])).tolist() == [[[30, 15]]]


def test_mistakes_are_explained():
    with pytest.raises(ValueError, match="two outputs a target"):
        FNN([2, 1], loss="gaussian")
    with pytest.raises(ValueError, match="2 columns, and each needs two outputs"):
        losses.Gaussian()([[0, 0]], [[1, 1]])
    with pytest.raises(ValueError, match="prediction is -inf at row 0, column 1"):
        losses.Gaussian()([[0, -np.inf]], [1])
    with pytest.raises(ValueError, match="loss='gaussian'"):
        Values.learn([1, 2], "mse").spread_of(np.zeros((1, 1)))
