"""Products of rounded operands, seen in one step of plain gradient descent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from guards import guarded
from reference import parameters
from thalweg import FNN, DivergenceError
from thalweg._engine.precision import Precision

TOLERANCES = {"bfloat16": 0.02, "int8": 0.04}


@pytest.fixture(params=TOLERANCES)
def precision(request):
    if Precision(request.param).arithmetic != request.param:
        pytest.skip(f"this CPU has no {request.param}")
    return request.param


def step(net, x, y):
    """The weights' gradients that training used, and its loss."""
    before = [weights.copy() for weights in net.weights]
    history = net.fit(
        x, y, epochs=1, batch_size=len(x), optimizer="sgd", learning_rate=2.0**-4, shuffle=False
    )
    return [16 * (old - new) for old, new in zip(before, net.weights, strict=True)], history.loss[0]


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 64, 67])
@pytest.mark.parametrize("width", [32, 33, 34, 35, 63, 64, 65, 127, 128, 129, 257])
def test_all_three_products_at_the_edges_of_lanes_and_panels(rng, precision, width, rows):
    x, y = rng.normal(size=(rows, width)), rng.normal(size=(rows, 37))
    with guarded():
        net = FNN(
            [width, width + 1, width, 37], activation="tanh", precision=precision, random_state=0, n_jobs=2
        )
        wanted, wanted_loss = net.gradient(x, y)[0], net.loss(x, y)
        found, loss = step(net, x, y)
    assert loss == pytest.approx(wanted_loss, rel=TOLERANCES[precision])
    for rounded, exact in zip(found, wanted, strict=True):
        assert 0 < abs(rounded - exact).max() < TOLERANCES[precision] * abs(exact).max()


def test_each_row_and_column_has_its_own_scale(rng, precision):
    """Small inputs, and outputs with small errors, keep their relative accuracy in the gradient."""
    by_input, by_output = np.geomspace(1e-6, 1, 40), np.geomspace(1e-6, 1, 50)
    x, y = rng.normal(size=(70, 40)) * by_input, rng.normal(size=(70, 50)) * by_output
    x[:, 3], y[:, 5], x[7] = 0, 0, 0
    net = FNN([40, 50], precision=precision)
    net.weights = [np.zeros((40, 50))]
    wanted = net.gradient(x, y)[0][0] / np.outer(by_input, by_output)
    found = step(net, x, y)[0][0] / np.outer(by_input, by_output)
    assert_allclose(found, wanted, atol=TOLERANCES[precision] * abs(wanted).max())


@pytest.mark.parametrize("depth", [32, 1024, 140_000])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_sums_do_not_overflow(precision, depth, sign):
    net = FNN([depth, 32], loss="mae", precision=precision)
    net.weights = [np.full((depth, 32), sign)]
    loss = net.fit(np.ones((2, depth)), np.zeros((2, 32)), epochs=1, learning_rate=1e-9).loss[0]
    assert loss == pytest.approx(depth, rel=1e-5)


@pytest.mark.parametrize(("sizes", "batch_size"), [([70, 130, 65, 33], 101), ([33, 40, 35, 3], 2100)])
def test_threads_change_no_weight(rng, precision, sizes, batch_size):
    x = rng.normal(size=(2 * batch_size + 1, sizes[0]))
    nets = [FNN(sizes, precision=precision, random_state=0, n_jobs=n_jobs) for n_jobs in (1, 2)]
    for net in nets:
        net.fit(x, x[:, : sizes[-1]], epochs=2, batch_size=batch_size)
    assert_array_equal(*map(parameters, nets))


def test_divergence_is_not_rounded_away(rng, precision):
    x = rng.normal(size=(64, 40))
    net = FNN([40, 40, 40, 40], precision=precision, random_state=0)
    with pytest.raises(DivergenceError):
        net.fit(x, x, epochs=5, optimizer="sgd", learning_rate=1e20)
