"""Optimisers, schedules and dropout, step by step."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from reference import Reference, finite_differences, flat, parameters
from thalweg import FNN, losses, optimizers, schedules

OPTIMIZERS = [*optimizers.OPTIMIZERS, optimizers.Adam(0.5, 0.9, 0.01), optimizers.AdamW(decoupled_decay=2)]
SCHEDULES = [*schedules.SCHEDULES, schedules.Cosine(warmup=0.3, final=0.2)]


def rates(schedule, peak, steps):
    rising = int(schedule.warmup * steps)
    fall = (1 + np.cos(np.linspace(0, np.pi, steps - rising, endpoint=False))) / 2
    return peak * np.r_[np.arange(1, rising + 1) / rising, schedule.final + (1 - schedule.final) * fall]


@pytest.mark.parametrize("schedule", SCHEDULES, ids=str)
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=str)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-12)])
def test_optimisers_and_schedules_agree_with_the_reference(data, rng, optimizer, schedule, dtype, tolerance):
    net = FNN([3, 19, 5, 2], activation="tanh", weight_decay=0.01, dtype=dtype, random_state=0)
    reference, weights = Reference(net), rng.uniform(0.1, 2, 50)
    settings = {"optimizer": optimizer, "schedule": schedule, "sample_weight": weights, "shuffle": False}
    net.fit(*data, epochs=10, batch_size=16, learning_rate=0.01, **settings)
    reference.train(*data, 16, rates(schedules.get(schedule), 0.01, 40), optimizers.get(optimizer), weights)
    assert_allclose(parameters(net), parameters(reference), atol=tolerance)


def test_a_schedule_starts_again_in_each_fit_and_another_optimiser_starts_afresh(data):
    net = FNN([3, 4, 2], dtype="float64", random_state=0)
    reference = Reference(net)
    for name in ("adam", "sgd", "sgd", "adam"):
        net.fit(*data, epochs=20, batch_size=50, optimizer=name, schedule="cosine")
        reference.train(*data, 50, rates(schedules.Cosine(), 1e-3, 20), optimizers.get(name))
    assert_allclose(parameters(net), parameters(reference), atol=1e-12)


@pytest.mark.parametrize("epochs", [sys.maxsize, np.int64(sys.maxsize), 10**30])
def test_endless_epochs_do_not_wrap_the_schedule(data, epochs):
    nets = [FNN([3, 2], random_state=0) for _ in range(2)]
    nets[0].fit(*data, epochs=epochs, schedule=schedules.Cosine(warmup=0), callback=lambda _: True)
    nets[1].fit(*data, epochs=1)
    assert_array_equal(*map(parameters, nets))


def test_each_epoch_shuffles_anew_and_visits_every_row_once():
    seen = []

    def record(raw, target):
        seen.extend(target[:, 0])
        return raw[:, 0] * 0, raw * 0

    FNN([1, 1], loss=losses.Custom(record), random_state=0).fit(
        np.ones(5), np.arange(5), epochs=2000, batch_size=2
    )
    orders = np.reshape(seen, (2000, 5))
    assert (np.sort(orders) == np.arange(5)).all()
    assert len(np.unique(orders, axis=0)) == 120
    assert_allclose(orders.mean(axis=0), 2, atol=0.15)


def one_step(net, x, y):
    """The gradient that one step of training used, which includes its dropout, and the step's loss."""
    before = parameters(net)
    history = net.fit(x, y, epochs=1, optimizer="sgd", learning_rate=1, shuffle=False)
    return before - parameters(net), history.loss[0]


@pytest.mark.parametrize("dropout", [0.1, 0.5, 0.9])
def test_dropout_has_its_rate_and_scale_and_a_new_mask_each_step(dropout):
    net, masks = FNN([1, 5000, 1], loss="mae", dropout=dropout, dtype="float64", random_state=0), []
    for _ in range(2):
        net.weights, net.biases = [np.ones((1, 5000)), np.zeros((5000, 1))], [np.zeros(5000), [0]]
        hidden = one_step(net, [1], [-1])[0][5000:10_000]
        assert_allclose(np.unique(hidden), [0, 1 / (1 - dropout)])
        masks.append(hidden == 0)
    assert np.mean(masks) == pytest.approx(dropout, abs=0.02)
    assert np.mean(masks[0] & masks[1]) == pytest.approx(dropout**2, abs=0.02)


def test_dropout_gives_each_row_and_layer_its_own_mask():
    net = FNN([1, 1, 1, 1], loss="mae", dropout=0.5, random_state=0)
    net.weights = [[[1]]] * 3
    # A row's output is 4 with probability ¼. One mask for both layers would give a mean of 2.
    history = net.fit(np.ones(8000), np.zeros(8000), epochs=1, batch_size=8000)
    assert history.loss[0] == pytest.approx(1, abs=0.06)


def test_the_gradient_under_dropout_is_that_of_the_thinned_network(data):
    def fresh():
        return FNN([3, 4, 3, 2], activation="tanh", dropout=0.4, dtype="float64", random_state=0)

    def step():
        net = fresh()
        net.weights, net.biases = start.weights, start.biases
        return one_step(net, data[0][:9], data[1][:9])

    start = fresh()
    slopes = finite_differences(lambda: step()[1], [*start.weights, *start.biases])
    assert_allclose(step()[0], slopes, atol=1e-8)


def test_dropout_is_off_outside_training(data):
    (x, y), (plain, net) = data, (FNN([3, 8, 2], dropout=each, random_state=0) for each in (0, 0.5))
    assert_array_equal(net.infer(x), plain.infer(x))
    assert_array_equal(flat(*net.gradient(x, y)), flat(*plain.gradient(x, y)))
    history = net.fit(x, y, epochs=1, x_val=x, y_val=y)
    assert history.validation_loss[0] == net.loss(x, y) == pytest.approx(((net.infer(x) - y) ** 2).mean())
