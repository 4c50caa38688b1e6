"""A fit's course: its history, and how it stops and goes on."""

import contextlib
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from reference import parameters
from thalweg import FNN, DivergenceError
from thalweg._training import fit, splits


def test_history_shows_the_penalty_apart(data):
    (x, y), net = data, FNN([3, 4, 2], weight_decay=0.1, dtype="float64", random_state=0)
    weights, expected = np.arange(10), []

    def measure(_=None):
        errors = ((net.infer(x) - y) ** 2).mean(axis=1)
        penalty = 0.1 * (parameters(net) ** 2).sum()
        expected.append([errors[10:].mean(), penalty, np.average(errors[:10], weights=weights)])

    measure()
    validation = {"x_val": x[:10], "y_val": y[:10], "sample_weight_val": weights}
    history = net.fit(x[10:], y[10:], epochs=3, batch_size=40, callback=measure, **validation)
    loss, penalty, held = np.transpose(expected)
    assert_allclose(
        [history.loss, history.penalty, history.validation_loss], [loss[:3], penalty[:3], held[1:]]
    )
    assert [epoch.number for epoch in history.epochs] == [1, 2, 3]
    assert (history.stopped, history.best_epoch) == ("epochs", held[1:].argmin() + 1)
    assert net.history is history


def test_a_short_last_batch_counts_by_its_rows(data):
    net = FNN([3, 2], dtype="float64", random_state=0)
    assert net.loss(*data) == pytest.approx(
        net.fit(*data, epochs=1, batch_size=49, learning_rate=1e-12).loss[0]
    )


@pytest.mark.parametrize(("rows", "epochs"), [(5, 10_000), (160, 1000), (1024, 625), (128_000, 20)])
def test_default_length(rows, epochs):
    assert FNN([1, 1]).fit(np.ones(rows), np.ones(rows), callback=lambda _: True).planned_epochs == epochs


@pytest.mark.parametrize(
    ("ending", "length"),
    [("epochs", 40), ("patience", 42), ("callback", 39), ("interrupted", 39), ("diverged", 39)],
)
def test_the_best_epoch_is_kept_however_training_ends(ending, length):
    def callback(epoch):
        if epoch.number == 39 and ending == "interrupted":
            raise KeyboardInterrupt
        if epoch.number == 39 and ending == "diverged":
            net.biases[0] = [1e30]
        return epoch.number == 39 and ending == "callback"

    # The bias rises by 1 an epoch, and so passes the validation target in epoch 37.
    net = FNN([1, 1], loss="mae", random_state=0)
    settings = {"x_val": [0], "y_val": [37], "optimizer": "sgd", "learning_rate": 1, "patience": 5}
    with contextlib.suppress(KeyboardInterrupt, DivergenceError):
        net.fit([0], [100], epochs=99 if ending == "patience" else 40, callback=callback, **settings)
    assert (net.history.stopped, len(net.history), net.history.best_epoch) == (ending, length, 37)
    assert net.infer([0]) == 37


@pytest.mark.parametrize(("keep_best", "bias"), [(False, 20), (True, 3)])
def test_validation_alone_keeps_the_last_weights(keep_best, bias):
    net, settings = FNN([1, 1], loss="mae"), {"optimizer": "sgd", "learning_rate": 1, "epochs": 20}
    assert net.fit([0], [100], x_val=[0], y_val=[3], keep_best=keep_best, **settings).best_epoch == 3
    assert net.infer([0]) == bias


@pytest.mark.parametrize(("answer", "length"), [(True, 1), (np.True_, 1), (None, 3), ("text", 3)])
def test_a_callback_stops_training_by_returning_true(data, answer, length):
    assert len(FNN([3, 2]).fit(*data, epochs=3, callback=lambda _: answer)) == length


def test_time_limit(data, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(fit, "time", clock)
    history = FNN([3, 2]).fit(*data, time_limit=25, callback=lambda _: setattr(clock, "now", clock.now + 10))
    assert (history.stopped, [epoch.seconds for epoch in history.epochs]) == ("time_limit", [0, 10, 20, 30])


def test_time_limit_cuts_a_long_epoch_short():
    net = FNN([1, 500, 500, 1], loss="mae", activation="tanh", random_state=0)
    settings = {"batch_size": 1, "optimizer": "sgd", "learning_rate": 1e-6, "time_limit": 1e-9}
    assert net.fit(np.zeros(5000), np.full(5000, 100), epochs=1, **settings).stopped == "time_limit"
    assert 0 < net.biases[-1][0] < 500 * 1e-6


@pytest.mark.parametrize("optimizer", ["sgd", "nesterov", "adam"])
@pytest.mark.parametrize("rate", [1e4, 1e30, 1e300])
@pytest.mark.parametrize("loss", ["mse", "cross_entropy"])
def test_a_huge_rate_stops_at_once_and_restores_the_weights(data, optimizer, rate, loss):
    (x, y), net = data, FNN([3, 16, 2], loss=loss, random_state=0)
    before, y = parameters(net), y if loss == "mse" else y[:, 0] > 0
    with pytest.raises(DivergenceError, match=r"diverged in epoch 1: .*learning rate below"):
        net.fit(x, y, schedule="constant", optimizer=optimizer, learning_rate=rate)
    assert_array_equal(parameters(net), before)
    assert net.fit(x, y, epochs=2, optimizer=optimizer).stopped == "epochs"


def test_large_targets_are_not_divergence(data):
    x, y = data
    assert FNN([3, 2], random_state=0).fit(x, y * 1e12, epochs=3).stopped == "epochs"
    with pytest.raises(OverflowError, match=r"before training.*scale them"):
        FNN([3, 2], random_state=0).fit(x, y * 1e30)


@pytest.mark.parametrize("optimizer", ["momentum", "adam"])
@pytest.mark.parametrize("fraction", [0, 0.2])
def test_ten_continuations_equal_one_run(data, optimizer, fraction):
    whole, pieces = (FNN([3, 8, 2], dropout=0.2, weight_decay=0.01, random_state=0) for _ in range(2))
    settings = {"optimizer": optimizer, "validation_fraction": fraction}
    found = [pieces.fit(*data, epochs=1, **settings).loss[0] for _ in range(10)]
    assert found == whole.fit(*data, epochs=10, **settings).loss
    assert_array_equal(parameters(pieces), parameters(whole))


@pytest.mark.parametrize("precision", [None, "mixed"])
def test_the_seed_alone_decides_the_model(rng, precision):
    def trained(seed, n_jobs):
        net = FNN([70, 130, 65, 3], dropout=0.1, precision=precision, random_state=seed, n_jobs=n_jobs)
        net.fit(x, x[:, :3], epochs=3, batch_size=101)
        return parameters(net)

    x = rng.normal(size=(506, 70))
    for n_jobs in (1, 2, -1, None, np.int8(3)):
        assert_array_equal(trained(7, n_jobs), trained(np.uint8(7), 1))
    for first, second in [(7, 8), (None, None), (10**30, 10**30 + 1)]:
        assert (trained(first, 1) != trained(second, 1)).any()


@pytest.mark.parametrize("labels", [[0, 0], [0, 0, 1], [0, 1, 1, 1, 1, 2]])
def test_early_stopping_on_very_few_rows_trains_on_every_class(labels):
    net, x = FNN([3, 3], loss="cross_entropy", random_state=0), np.eye(3)[labels]
    net.fit(x, labels, epochs=200, learning_rate=0.05, validation_fraction=0.9, patience=50)
    assert_array_equal(net.infer(x).argmax(axis=1), labels)


def test_too_few_rows_to_hold_out():
    with pytest.raises(ValueError, match="each of the 2 classes has only one"):
        FNN([1, 2], loss="cross_entropy").fit([0, 1], [0, 1], validation_fraction=0.5)
    with pytest.raises(ValueError, match="there is only one"):
        FNN([1, 1]).fit([0, 1], [0, 1], sample_weight=[0, 1], validation_fraction=0.5)


def test_splits_are_disjoint_and_stratified(rng):
    classes = rng.permutation(np.repeat([0, 1, 2], [700, 200, 100]))
    kept, held = splits.hold_out(1000, 0.1, rng, classes)
    assert sorted([*kept, *held]) == list(range(1000))
    assert_allclose(np.bincount(classes[held]), [70, 20, 10], atol=1)
    folds = splits.folds(1000, 5, rng, classes)
    for fold, label in itertools.product(range(5), range(3)):
        assert ((folds == fold) & (classes == label)).sum() == [140, 40, 20][label]


@pytest.mark.parametrize("validate", [False, True])
def test_divergence_in_the_last_step_is_reported(data, validate):
    (x, y), net = data, FNN([3, 8, 2], random_state=0)
    validation = {"x_val": x, "y_val": y} if validate else {}
    with pytest.raises(DivergenceError):
        net.fit(x, y, epochs=1, batch_size=50, learning_rate=1e20, **validation)


def test_a_validation_loss_that_is_never_finite_is_reported(data):
    x, y = data
    with pytest.raises(OverflowError):
        FNN([3, 8, 2], random_state=0).fit(x, y, x_val=x * 1e30, y_val=y, patience=3)


def test_adam_trains_on_gradients_whose_squares_overflow(data):
    x, y = data[0] * 1e11, data[1] * 1e11
    history = FNN([3, 8, 2], random_state=0).fit(x, y, epochs=50)
    assert history.loss[-1] < 0.8 * history.loss[0]


@pytest.mark.parametrize(("loss", "outputs"), [("mae", 2), ("huber", 2), ("quantile", 6)])
def test_a_wild_target_does_not_drown_the_rest_of_the_validation_loss(data, rng, loss, outputs):
    (x, y), net = data, FNN([3, 8, outputs], loss=loss, random_state=0)
    wild, weights = y.astype("float32"), rng.integers(2, size=len(y)) * 2.0
    wild[0], weights[:2] = 2.0**35, 2
    history = net.fit(x, y, epochs=1, x_val=x, y_val=wild, sample_weight_val=weights)
    rows = np.flatnonzero(weights)
    raw = np.maximum(x @ net.weights[0] + net.biases[0], 0) @ net.weights[1] + net.biases[1]
    assert history.validation_loss[0] == pytest.approx(net.objective(raw[rows], wild[rows]), abs=1e-3)
