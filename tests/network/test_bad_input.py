"""Mistakes are refused with their cause, and nothing gets a kernel out of bounds."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from guards import guarded
from reference import parameters
from thalweg import FNN, DivergenceError, optimizers, schedules

X, Y = np.ones((4, 3)), np.array([0, 1, 1, 0])


def spoiled(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sizes": [3]}, "got 1 sizes"),
        ({"sizes": 3}, "sizes must be a list"),
        ({"sizes": [3, 0, 1]}, "at least 1; got 0"),
        ({"sizes": [3, [8, 8], 1]}, r"got \[8, 8\]"),
        ({"sizes": [3, 2.5]}, "got 2.5"),
        ({"sizes": [3, 10**30]}, "limits are"),
        ({"sizes": np.int32([2**16, 2**16])}, "limits are"),
        ({"sizes": [1] * 2000}, "1000 layers"),
        ({"sizes": [3, 1], "loss": "cross_entropy"}, "use binary_cross_entropy"),
        ({"loss": "MSE"}, "Did you mean 'mse'"),
        ({"activation": "sigmoid"}, "Unknown activation 'sigmoid'.*logistic"),
        ({"dtype": "float16"}, "Unknown dtype"),
        ({"dtype": "float64", "precision": "bfloat16"}, "precision for float64"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_construction(settings, message):
    with pytest.raises(ValueError, match=message):
        FNN(**{"sizes": [3, 2], **settings})


@pytest.mark.parametrize(
    ("name", "value"),
    [("dropout", 1), ("weight_decay", -1), ("weight_decay", np.nan), ("n_jobs", 0), ("n_jobs", 1.5)],
)
def test_settings_are_checked_whenever_they_are_set(name, value):
    with pytest.raises(ValueError, match=name):
        FNN([3, 2], **{name: value})
    with pytest.raises(ValueError, match=name):
        setattr(FNN([3, 2]), name, value)


@pytest.mark.parametrize("name", ["sizes", "architecture", "dtype", "precision"])
def test_the_layout_cannot_be_changed(name):
    with pytest.raises(AttributeError):
        setattr(FNN([3, 2]), name, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"x": X[:, :2]}, r"rows of 3 inputs, but the shape of x is \(4, 2\)"),
        ({"x": X[:0], "y": Y[:0]}, "x is empty"),
        ({"x": scipy.sparse.csr_array(X[:0]), "y": Y[:0]}, "is empty"),
        ({"x": spoiled(X, (2, 1), np.nan)}, "x is nan at row 2, column 1"),
        ({"x": spoiled(X, (3, 2), -np.inf)}, "x is -inf at row 3, column 2"),
        ({"x": spoiled(X, (0, 0), 1e39)}, "too large for float32"),
        ({"x": scipy.sparse.csr_array(spoiled(X, (2, 0), np.nan))}, "x is nan at row 2, column 0"),
        ({"y": Y[:3]}, "4 rows, but y has 3"),
        ({"y": X}, "3 columns, but there are 2 outputs"),
        ({"y": [0, 1, 2, 0]}, "y is 2 at row 2"),
        ({"y": np.uint64([0, 1, 0, 2**63])}, "at row 3"),
        ({"y": spoiled(Y, 1, np.nan)}, "y is nan at row 1"),
        ({"y": ["no", "yes", "no", "no"]}, "y must be real numbers.*'no'"),
        ({"sample_weight": [1, 1, 1]}, "each of 4 rows"),
        ({"sample_weight": [1, 1, np.inf, 1]}, "sample_weight is inf at row 2"),
        ({"x_val": spoiled(X, (1, 1), np.nan), "y_val": Y}, "x_val is nan at row 1, column 1"),
        ({"x_val": X, "y_val": Y + 1}, "y_val is 2 at row 1"),
        ({"x_val": X}, "both x_val and y_val"),
        ({"patience": 3}, "validation_fraction"),
        ({"x_val": X, "y_val": Y, "validation_fraction": 0.5}, "not both"),
        ({"sample_weight_val": Y, "validation_fraction": 0.5}, "not both"),
        ({"validation_fraction": 1}, "validation_fraction"),
        ({"validation_fraction": 0.5, "patience": 0}, "patience"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": 1, "batch_size": -1}, "batch_size"),
        ({"batch_size": 0.5}, "batch_size"),
        ({"learning_rate": np.nan}, "learning_rate"),
        ({"time_limit": 0}, "time_limit"),
        ({"optimizer": "adamv"}, "Unknown optimizer 'adamv'"),
        ({"schedule": "linear"}, "constant, cosine"),
    ],
)
def test_bad_fit_is_refused_before_any_training(settings, message):
    net = FNN([3, 2], loss="cross_entropy")
    before = parameters(net)
    with pytest.raises(ValueError, match=message):
        net.fit(**{"x": X, "y": Y, **settings})
    assert_array_equal(parameters(net), before)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(optimizers.SGD, "momentum"), (optimizers.AdamW, "beta2"), (schedules.Cosine, "warmup")],
)
def test_bad_optimiser_or_schedule(kind, name):
    with pytest.raises(ValueError, match=f"{name}.*below 1"):
        kind(**{name: 1})


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones(2), r"3 inputs.*\(2,\)"),
        (np.ones((2, 4)), r"3 inputs.*\(2, 4\)"),
        (np.ones((1, 1, 3)), "3 inputs"),
        (np.ones((2, 0)), "3 inputs"),
        ([], "3 inputs"),
        (1.0, "3 inputs"),
        (scipy.sparse.csr_array((2, 4)), "3 inputs"),
        (np.array([1, -np.inf, 1]), "x is -inf at row 0, column 1"),
        ([[1, 1, 1], [1, 1, None]], "x is nan at row 1, column 2"),
    ],
)
def test_bad_inference(x, message):
    with pytest.raises(ValueError, match=message):
        FNN([3, 4, 2], activation="tanh").infer(x)


def test_a_callback_must_be_callable():
    with pytest.raises(TypeError, match="callback must be a function"):
        FNN([3, 1]).fit(X, Y, callback=[print])


def test_weights_too_small_for_the_precision_count_as_zero():
    with pytest.raises(ValueError, match="Too few rows"):
        FNN([3, 1]).fit(X, Y, sample_weight=[1, 1e-60, 1e-60, 1e-60], validation_fraction=0.5)
    history = FNN([3, 1]).fit(X, Y, epochs=1, sample_weight=[1, 1e-42, 1e-42, 1e-42], validation_fraction=0.5)
    assert np.isfinite(history.loss + history.validation_loss).all()


def test_bad_weights_and_overflow_are_not_blamed_on_x():
    net = FNN([1, 1, 1])
    net.weights = [[[1e30]], [[1e30]]]
    for call in (lambda: net.infer([1]), lambda: net.loss([1], [1]), lambda: net.gradient([1], [1])):
        with pytest.raises(OverflowError, match="float32"):
            call()
    net.weights[0][0, 0] = np.nan
    with pytest.raises(ValueError, match=r"weights\.0 is nan"):
        net.infer([1])


@pytest.mark.parametrize(
    ("part", "index", "value"),
    [("indices", 0, 3), ("indices", 5, -1), ("indptr", 0, -5), ("indptr", 2, 99), ("indptr", 4, 13)],
)
def test_a_damaged_sparse_matrix_is_refused(part, index, value):
    x, net = scipy.sparse.csr_array(X), FNN([3, 1])
    getattr(x, part)[index] = value
    for call in (lambda: net.infer(x), lambda: net.fit(x, Y)):
        with pytest.raises(ValueError, match="damaged sparse matrix"):
            call()


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_editing_a_sparse_matrix_during_a_fit_changes_nothing(index_type):
    def scribble(_):
        x.indices[:] = x.indptr[1:] = x.data[:] = 2**30

    x = scipy.sparse.csr_array(X, dtype=np.float32)
    x.indices, x.indptr = x.indices.astype(index_type), x.indptr.astype(index_type)
    with guarded():
        wanted = FNN([3, 1], random_state=0).fit(x, Y, epochs=3).loss
        assert FNN([3, 1], random_state=0).fit(x, Y, epochs=3, callback=scribble).loss == wanted


@pytest.mark.parametrize("label", [2, -1e9, 1e30, np.nan])
def test_a_label_spoiled_during_a_fit_stops_it(label):
    with guarded() as copy:
        y = copy(Y.astype(np.float32))
        with pytest.raises(OverflowError, match="x and y"):
            FNN([3, 2], loss="cross_entropy").fit(X, y, callback=lambda _: y.fill(label))


def test_targets_reshaped_during_a_fit_keep_their_rows():
    def reshape_and_derail(_):
        y.resize(8, 1)
        net.biases[0] = [1e30, 1e30]

    with guarded() as copy:
        net, y = FNN([3, 2]), np.ones((4, 2), np.float32)
        with pytest.raises(DivergenceError):
            net.fit(copy(X.astype(np.float32)), y, callback=reshape_and_derail)


def test_a_callback_may_use_and_refit_the_network():
    def meddle(_):
        net.objective, net.n_jobs = "mae", 2
        net.fit(X[:3], Y[:3], epochs=1, optimizer="sgd")

    with guarded():
        net = FNN([3, 5, 1], random_state=0)
        history = net.fit(X, Y, epochs=20, callback=meddle, x_val=X, y_val=Y, keep_best=True)
    assert ((net.infer(X)[:, 0] - Y) ** 2).mean() == pytest.approx(min(history.validation_loss))


@pytest.mark.parametrize(("batch_size", "same_as"), [(np.int8(1), 1), (np.uint64(3), 3), (10**30, 4)])
def test_narrow_and_huge_integers(batch_size, same_as):
    with guarded():
        net = FNN(np.int8([3, 127, 127, 1]), random_state=0, n_jobs=np.int8(127))
        history = net.fit(X, Y, epochs=np.int8(100), batch_size=batch_size, schedule="cosine")
    plain = FNN([3, 127, 127, 1], random_state=0, n_jobs=10**30)
    plain.fit(X, Y, epochs=100, batch_size=same_as, schedule="cosine")
    assert len(history) == 100
    assert_array_equal(parameters(net), parameters(plain))
