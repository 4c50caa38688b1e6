"""What training finds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from reference import parameters
from thalweg import FNN, losses

SETTLE = {"epochs": 1500, "learning_rate": 0.03, "schedule": "cosine"}


@pytest.mark.parametrize(
    ("loss", "found"),
    [("mse", [6]), ("half_sum_squares", [6]), ("mae", [3]), ("poisson", [6]), ("quantile", [1, 3, 20])],
)
def test_conflicting_targets(loss, found):
    net = FNN([1, 8, len(found)], loss=loss, random_state=0)
    net.fit([1] * 5, [1, 2, 3, 4, 20], **SETTLE)
    assert_allclose(net.infer([1]), found, atol=0.02)


@pytest.mark.parametrize(
    ("loss", "labels", "found"),
    [("binary_cross_entropy", [0, 1, 1, 1], [0.75]), ("cross_entropy", [0, 1, 2, 2], [0.25, 0.25, 0.5])],
)
def test_conflicting_labels_give_their_frequencies(loss, labels, found):
    net = FNN([1, 8, len(found)], loss=loss, random_state=0)
    net.fit([1] * 4, labels, **SETTLE)
    assert_allclose(net.infer([1]), found, atol=1e-3)


def test_weight_decay_shrinks_the_weights_and_the_gap_to_validation(rng):
    x = rng.normal(size=(540, 8))
    y, outcomes = x[:, 0] + rng.normal(0, 0.5, 540), []
    for decay in (0, 0.03):
        net = FNN([8, 64, 1], weight_decay=decay, random_state=0)
        history = net.fit(x[:40], y[:40], x_val=x[40:], y_val=y[40:], epochs=400, learning_rate=0.01)
        held = history.validation_loss[-1]
        outcomes.append(np.array([(parameters(net) ** 2).sum(), held - history.loss[-1], held]))
    assert (outcomes[1] < outcomes[0] * [0.1, 0.6, 0.8]).all()


@pytest.mark.parametrize("batch_size", [1, 5, 20])
def test_weight_decay_finds_the_ridge_solution_at_any_batch_size(rng, batch_size):
    design = np.c_[rng.normal(size=(20, 2)), np.ones(20)]
    y, net = design @ [1, -2, 3], FNN([2, 1], weight_decay=0.5, random_state=0)
    net.fit(design[:, :2], y, batch_size=batch_size, optimizer="sgd", **SETTLE)
    ridge = np.linalg.solve(design.T @ design / 20 + 0.5 * np.eye(3), design.T @ y / 20)
    assert_allclose(parameters(net), ridge, atol=0.01)


def test_weights_act_in_batches_of_one():
    net = FNN([1, 1], loss="binary_cross_entropy", random_state=0)
    net.fit([1, 1], [0, 1], sample_weight=[1, 10], batch_size=1, **SETTLE)
    assert_allclose(net.infer([1]), 10 / 11, atol=0.01)


def test_rows_of_weight_zero_change_nothing(data):
    (x, y), (net, without) = data, (FNN([3, 4, 2], weight_decay=0.1, random_state=0) for _ in range(2))
    settings = {"epochs": 5, "batch_size": 2, "shuffle": False}
    history = net.fit(x[:4], y[:4], sample_weight=[0, 0, 1, 1], **settings)
    assert history.loss == without.fit(x[2:4], y[2:4], **settings).loss
    assert_array_equal(parameters(net), parameters(without))


def test_label_smoothing_with_uneven_weights_keeps_each_true_class_on_top():
    net = FNN([2, 2], loss=losses.CrossEntropy(label_smoothing=0.2), random_state=0)
    net.fit(np.eye(2), [0, 1], sample_weight=[1, 100], **SETTLE)
    assert_allclose(net.infer(np.eye(2)), [[0.9, 0.1], [0.1, 0.9]], atol=0.02)


def test_a_chunk_may_lack_some_classes():
    net, labels = FNN([3, 3], loss="cross_entropy", random_state=0), np.arange(3)
    for chunk in [[0, 1], [2]] * 30:
        net.fit(np.eye(3)[chunk], labels[chunk], epochs=1, learning_rate=0.1)
    assert_array_equal(net.infer(np.eye(3)).argmax(axis=1), labels)


@pytest.mark.parametrize("seed", range(7))
@pytest.mark.parametrize("column", range(4))
def test_the_defaults_fit_unscaled_iris_about_as_well_as_linear_regression(column, seed):
    table = np.random.default_rng(seed).permutation(load_iris().data)
    x, y = np.delete(table, column, axis=1), table[:, column]
    design = np.c_[x, np.ones(150)]
    linear = design[100:] @ np.linalg.lstsq(design[:100], y[:100])[0]
    net = FNN([3, 100, 1], random_state=seed)
    net.fit(x[:100], y[:100])
    assert net.loss(x[100:], y[100:]) < 1.25 * losses.mse(linear, y[100:])
