"""L-BFGS on enough rows that its gradient is found in parts, on threads."""

import threading

import numpy as np
import pytest
from sklearn import neural_network
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_info, threadpool_limits

from thalweg._base.blas import one_blas_thread
from thalweg.neural_network import MLPClassifier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SETTINGS = {"solver": "lbfgs", "max_iter": 8, "alpha": 0.1, "random_state": 0}


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.parametrize("rows", [1797, 481])  # The second ends in a batch of one row.
def test_any_number_of_threads_gives_scikit_learns_model(rows):
    x, y = (array[:rows] for array in load_digits(return_X_y=True))
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    before = threading.active_count(), blas_threads()
    one, two = (MLPClassifier(n_jobs=n, **SETTINGS).fit(x / 16, y, sample_weight=weights) for n in (1, 2))
    theirs = neural_network.MLPClassifier(**SETTINGS).fit(x / 16, y, sample_weight=weights)
    np.testing.assert_array_equal(one.coefs_[0], two.coefs_[0])
    np.testing.assert_allclose(two.coefs_[0], theirs.coefs_[0], atol=1e-9)
    assert (threading.active_count(), blas_threads()) == before


def test_fits_that_overlap_or_fail_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
        assert blas_threads() == before
