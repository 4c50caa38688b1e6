"""Counts and amounts."""

import numpy as np
import pytest
from sklearn import metrics

from thalweg import FNN, Regressor, losses

QUICK = {"members": 4, "width": 32, "random_state": 0}
POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


@pytest.mark.parametrize("name", POWERS)
def test_the_function_is_half_of_scikit_learns_deviance(name, rng):
    prediction, target, weights = rng.gamma(2, 100, (3, 50))
    if name != "gamma":
        target[::3] = 0
    wanted = metrics.mean_tweedie_deviance(target, prediction, sample_weight=weights, power=POWERS[name]) / 2
    assert getattr(losses, name)(prediction, target, sample_weight=weights) == pytest.approx(wanted)


@pytest.mark.parametrize("power", [1.01, 1.8])
def test_other_powers(power):
    wanted = metrics.mean_tweedie_deviance([0, 5, 2], [1, 3, 2], power=power) / 2
    assert losses.tweedie(np.uint8([1, 3, 2]), [0, 5, 2], power) == pytest.approx(wanted)


@pytest.mark.parametrize("name", POWERS)
def test_a_network_finds_the_mean(name):
    net = FNN([1, 1], loss=name, random_state=0)
    net.fit(np.zeros(5), [1, 2, 3, 4, 20], epochs=400, learning_rate=0.05)
    assert net.infer([0]) == pytest.approx(6, rel=0.01)


@pytest.mark.parametrize("name", ["gamma", "tweedie"])
def test_a_regressor_finds_the_mean_and_reports_its_deviance(name, rng):
    x = rng.uniform(-1, 1, (4000, 1))
    claims = 2 if name == "gamma" else rng.poisson(2, 4000)
    y = rng.gamma(claims, 500 * np.exp(x[:, 0]))
    model = Regressor(loss=name, **QUICK).fit(x, y)
    assert model.predict([[-0.5], [0.5]]) == pytest.approx(1000 * np.exp([-0.5, 0.5]), rel=0.15)
    wanted = metrics.mean_tweedie_deviance(y[model.oof_rows_], model.oof_prediction_, power=POWERS[name])
    assert model.oof_scores_["deviance"] == pytest.approx(wanted, rel=0.01)


def test_gamma_trains_on_an_amount_too_small_for_float32(rng):
    x = rng.uniform(-1, 1, (300, 1))
    y = np.r_[1e-60, np.exp(x[1:, 0])]
    assert Regressor(loss="gamma", **QUICK).fit(x, y).predict([[0]]) == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: losses.gamma([1, 1], [1, 0]), r"0 at row 1: gamma needs targets above 0 \(tweedie"),
        (lambda: losses.gamma([1], [-2]), "-2 at row 0: gamma needs targets above 0"),
        (lambda: losses.tweedie([1], [-2]), "-2 at row 0: tweedie needs targets of at least 0"),
        (lambda: losses.tweedie([1, 0], [1, 1]), "prediction is 0 at row 1: tweedie needs predictions above"),
        (lambda: losses.Tweedie(1), "For 1 use poisson"),
        (lambda: losses.Tweedie("1.5"), "power must be"),
        (lambda: FNN([1, 1], loss="gamma").fit([1, 2], [1, 0]), "y is 0 at row 1"),
        (lambda: Regressor(loss="gamma").fit([[1], [2], [3]], [1, -5, 2]), "-5 at row 1: gamma"),
    ],
)
def test_errors_say_what_and_where(call, message):
    with pytest.raises(ValueError, match=message):
        call()
