import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from guards import guarded
from thalweg import FNN, losses
from thalweg._engine.layers.activations import ACTIVATIONS


def by_differences(net, x, step=1e-6):
    shifts = step * np.eye(x.shape[1])
    return np.stack([net.infer(x + shift) - net.infer(x - shift) for shift in shifts], axis=2) / (2 * step)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", losses.LOSSES)
def test_slopes_match_finite_differences(rng, loss, activation):
    net = FNN([4, 7, 5, 6], loss=loss, activation=activation, dropout=0.5, dtype="float64", random_state=0)
    net.biases = [rng.normal(0, 0.5, biases.shape) for biases in net.biases]
    x = rng.normal(size=(9, 4))
    assert_allclose(net.jacobian(x), by_differences(net, x), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("sizes", [[1, 1], [17, 1], [1, 33, 2], [130, 129, 1, 3], [65, 70, 17]])
@pytest.mark.parametrize("rows", [0, 1, 193])
def test_float32_at_the_edges_of_vectors_and_chunks(rng, sizes, rows):
    x = rng.normal(size=(rows, sizes[0]))
    with guarded():
        net, exact = (FNN(sizes, activation="tanh", dtype=each) for each in ("float32", "float64"))
        exact.weights = net.weights
        found = net.jacobian(x)
    assert (found.shape, found.dtype) == ((rows, sizes[-1], sizes[0]), "float32")
    assert_allclose(found, by_differences(exact, x), atol=1e-5)


def test_a_vector_and_a_sparse_matrix(data):
    net, x = FNN([3, 5, 2]), data[0]
    assert_array_equal(net.jacobian(x[0]), net.jacobian(x)[0])
    assert_array_equal(net.jacobian(scipy.sparse.csr_array(x)), net.jacobian(x))


def test_bad_rows_and_overflow():
    net = FNN([2, 1, 1], activation="identity")
    with pytest.raises(ValueError, match="rows of 2 inputs"):
        net.jacobian([[1, 2, 3]])
    with pytest.raises(ValueError, match="row 1, column 0"):
        net.jacobian([[1, 2], [np.nan, 2]])
    net.weights = [[[1e30], [1]], [[1e30]]]
    with pytest.raises(OverflowError, match="slopes are too large"):
        net.jacobian([[0, 0]])
