"""The vector exp, log, tanh and their relatives, reached through the public calls that use them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from reference import ACTIVATIONS
from thalweg import FNN, losses

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def magnitudes(dtype, count=400):
    real = np.finfo(dtype)
    return np.geomspace(float(real.tiny) * 1e3, float(real.max) / 8, count).astype(dtype)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_and_their_slopes(activation, dtype):
    z = np.r_[magnitudes(dtype), -magnitudes(dtype), np.linspace(-30, 30, 1201, dtype=dtype)]
    with np.errstate(over="ignore"):
        values, slopes = ACTIVATIONS[activation](z.astype(float))
    net, eps = FNN([1, len(z), 1], activation=activation, loss="mae", dtype=dtype), np.finfo(dtype).eps
    net.biases[0], net.weights[1] = z, np.full((len(z), 1), 2.0**-20)
    # Deep in GELU's tail, rounding z² is magnified.
    assert_allclose(net.features([0])[0], values, rtol=8 * eps, atol=eps * (activation == "gelu") / 2 + 1e-37)
    by_hidden, by_output = net.gradient([0], [-np.finfo(dtype).max / 2])[1]
    assert_allclose(by_hidden / by_output * 2.0**20, slopes, atol=16 * eps)


def test_tanh_and_gelu_keep_their_relative_accuracy_near_zero(dtype):
    z = np.geomspace(1e-30, 1e-10, 50)
    for activation, slope in [("tanh", 1), ("gelu", 0.5)]:
        net = FNN([1, 1, 1], activation=activation, dtype=dtype)
        net.weights[0] = [[1]]
        assert_allclose(net.features(z)[:, 0], slope * z, rtol=1e-6)


def test_exp(dtype):
    real = np.finfo(dtype)
    z = np.linspace(1, -1, 2001, dtype=dtype) * np.log(real.tiny * 1.01)
    assert_allclose(losses.Poisson().predict(z), np.exp(z.astype(float)), rtol=4 * real.eps)
    assert losses.Poisson().predict(dtype([-real.max, -1000, 0, 1000])).tolist() == [0, 0, 1, np.inf]


def test_log_down_to_the_smallest_subnormal(dtype):
    real = np.finfo(dtype)
    small = magnitudes(dtype)
    for p in dtype([real.smallest_subnormal, *small[small < 1], *np.linspace(0.4, 1, 50), 1 - real.epsneg]):
        found = losses.binary_cross_entropy(dtype([p]), dtype([1]))
        assert_allclose(found, -np.log(float(p)), rtol=4 * real.eps)


def test_log_of_the_largest_counts(dtype):
    for count in (large := magnitudes(dtype))[large > 100][:-10]:
        wanted = float(count) * (np.log(float(count)) - 1) + 1
        assert_allclose(losses.Poisson()(dtype([0]), dtype([count])), wanted, rtol=4 * np.finfo(dtype).eps)


def test_softplus(dtype):
    for z in np.linspace(-80, 80, 321, dtype=dtype):
        found = losses.binary_cross_entropy(dtype([z]), dtype([0]), from_logits=True)
        assert_allclose(found, np.logaddexp(0, float(z)), rtol=4 * np.finfo(dtype).eps)
