import copy
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from guards import guarded
from reference import Reference, flat, parameters
from thalweg import FNN, losses
from thalweg._jit import cpu
from thalweg._kernels import tile


def test_parameters_and_summary():
    net = FNN([784, 256, 256, 10], loss="cross_entropy", weight_decay=1e-5)
    assert [weights.shape for weights in net.weights] == [(784, 256), (256, 256), (256, 10)]
    assert net.parameter_count == 785 * 256 + 256**2 + 256 + 2570 == len(parameters(net))
    assert [" ".join(line.split()) for line in str(net).splitlines()[1:]] == [
        "hidden 1 784 256 relu 200,960",
        "hidden 2 256 256 relu 65,792",
        "output 256 10 softmax 2,570",
        "total 269,322",
        "loss cross_entropy, weight decay 1e-05, dropout 0, float32",
    ]


@pytest.mark.parametrize(("activation", "variance"), [("relu", 2 / 100), ("tanh", 2 / 400)])
def test_starting_weights(activation, variance):
    net = FNN([100, 300, 50], activation=activation, random_state=0)
    assert [weights.var() for weights in net.weights] == pytest.approx([variance, 2 / 350], rel=0.03)
    assert not flat(net.biases).any()


def test_weights_are_live_and_set_whole_or_not_at_all():
    net = FNN([2, 2, 1])
    net.weights, net.biases[1] = [np.eye(2), [[1], [10]]], [0.5]
    assert net.infer([1, 2]).tolist() == [21.5]
    net.weights[1] *= 2
    net.weights[0][0, 0] = -1
    for bad in ([np.eye(2), [[1]]], [np.eye(2), [[1], [np.nan]]], [np.eye(2)]):
        with pytest.raises(ValueError, match=r"shapes|nan at row 1"):
            net.weights = bad
    assert net.infer([1, 2]).tolist() == [40.5]


def test_a_vector_gives_a_vector_and_a_matrix_a_matrix(data):
    (x, y), net = data, FNN([3, 5, 2], random_state=0)
    assert_array_equal(net.infer(x[7]), net.infer(x)[7], strict=True)
    assert_array_equal(net.infer(x[7:8].tolist()), net.infer(x)[7:8], strict=True)
    assert net.infer(x[:0]).shape == net.infer(scipy.sparse.csr_array(x[:0])).shape == (0, 2)
    assert net.loss(x[0], y[0]) == net.loss(x[:1], y[:1])
    assert FNN([1, 2]).infer([1, 2, 3]).shape == (3, 2)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_inference_in_many_parts(rng, n_jobs):
    net, x = FNN([300, 100, 2], random_state=0, n_jobs=n_jobs), rng.normal(size=(8000, 300))
    assert_allclose(net.infer(x), Reference(net).infer(x), atol=1e-4)
    x[7777, 5] = np.nan
    with pytest.raises(ValueError, match="x is nan at row 7777, column 5"):
        net.infer(x)


def test_features(data):
    net = FNN([3, 5, 4, 2], activation="tanh", dtype="float64", random_state=0)
    _, first, second = Reference(net).forward(data[0])[0]
    assert_allclose(net.features(data[0], 0), first)
    assert_allclose(net.features(data[0]), second)
    with pytest.raises(ValueError, match="no hidden layer 2: this network has 2"):
        net.features(data[0], 2)


def test_the_penalty_covers_weights_and_biases_and_defaults_to_zero(data):
    (x, y), net = data, FNN([3, 4, 2], dtype="float64", random_state=0)
    net.biases[1] = [1, 2]
    task = ((net.infer(x) - y) ** 2).mean()
    assert net.loss(x, y) == pytest.approx(task)
    net.weight_decay = 0.1
    assert net.loss(x, y) == pytest.approx(task + 0.1 * (parameters(net) ** 2).sum())


def test_a_new_objective_brings_its_link(data):
    net = FNN([3, 2], random_state=0)
    raw = net.infer(data[0])
    net.objective = "poisson"
    assert_allclose(net.infer(data[0]), np.exp(raw), rtol=1e-6)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_independent_and_trains_on_as_the_original_does(data, duplicate):
    with guarded():
        net = FNN([3, 5, 2], dropout=0.2, random_state=0)
        net.fit(*data, epochs=2)
        before, twin = net.infer(data[0]), duplicate(net)
        twin.fit(*data, epochs=2)
        assert_array_equal(net.infer(data[0]), before)
        net.fit(*data, epochs=2)
        assert_array_equal(twin.infer(data[0]), net.infer(data[0]))


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
    "fortran": np.asfortranarray,
    "strided": lambda a: a.repeat(2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "misaligned": misaligned,
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "unmasked": np.ma.array,
    **{kind: lambda a, kind=kind: a.astype(kind) for kind in ("u1", "i8", "?", "f2", "f4", ">f4", "g", "O")},
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_model_and_is_left_unchanged(form, rng):
    x, y = (rng.integers(2, size=(40, columns)).astype(np.float32) for columns in (5, 2))
    given = FORMS[form](x.copy()), FORMS[form](y.copy())
    plain, net = (FNN([5, 4, 2], random_state=0) for _ in range(2))
    assert net.fit(*given, epochs=2).loss == plain.fit(x, y, epochs=2).loss
    assert_array_equal(net.infer(given[0]), plain.infer(x))
    assert_array_equal(net.infer(np.asarray(given[0])[3]), plain.infer(x[3]))
    assert_array_equal(np.hstack(given), np.hstack([x, y]))


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "lil_matrix"])
def test_sparse_rows_train_as_dense_ones_do(kind, rng):
    x, y = rng.normal(size=(300, 30)) * (rng.random((300, 30)) < 0.05), rng.normal(size=300)
    results = []
    for given in (x, getattr(scipy.sparse, kind)(x)):
        net = FNN([30, 7, 1], dtype="float64", dropout=0.2, weight_decay=1e-3, random_state=0)
        net.fit(given, y, epochs=3, validation_fraction=0.2)
        results.append(flat([net.infer(given), net.features(given)]))
    assert_allclose(*results, atol=1e-10)


def test_sparse_entries_may_be_unsorted_and_repeated():
    x, net = scipy.sparse.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3]), shape=(1, 3)), FNN([3, 2])
    assert_allclose(net.infer(x), net.infer([[2, 0, 4]]), atol=1e-5)


@pytest.mark.skipif(not cpu.HAS_BFLOAT16, reason="this CPU has no bfloat16")
@pytest.mark.parametrize("precision", ["bfloat16", "mixed"])
def test_a_lower_precision_rounds_only_the_products_of_training(rng, precision):
    x = rng.normal(size=(256, 64))
    exact, rounded = (FNN([64, 64, 1], precision=each, random_state=0) for each in (None, precision))
    assert rounded.precision == ("int8" if precision == "mixed" and tile.HAS_INT8 else "bfloat16")
    assert_array_equal(rounded.infer(x), exact.infer(x))
    first, second = (net.fit(x, x[:, 0], epochs=5).loss for net in (exact, rounded))
    assert_allclose(first, second, rtol=0.05)
    assert first != second


@pytest.mark.parametrize(
    ("dtype", "precision"), [("float32", "bfloat16"), ("float32", "mixed"), ("float64", "mixed")]
)
def test_with_nothing_quicker_a_lower_precision_is_the_dtype(rng, monkeypatch, dtype, precision):
    x = rng.normal(size=(64, 64))
    exact, asked = (
        FNN([64, 64, 1], dtype=dtype, precision=each, random_state=0) for each in (None, precision)
    )
    wanted = exact.fit(x, x[:, 0], epochs=2).loss
    if dtype == "float32":
        monkeypatch.setattr(cpu, "HAS_BFLOAT16", False)
        monkeypatch.setattr(tile, "HAS_INT8", False)
    assert asked.precision == dtype
    assert asked.fit(x, x[:, 0], epochs=2).loss == wanted
    assert ("no bfloat16" in asked.summary()) == (precision == "bfloat16")


@pytest.mark.skipif(not cpu.HAS_BFLOAT16, reason="this CPU has no bfloat16")
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("large_rows", "is_rounded"), [(256, False), (3, True)])
def test_mixed_precision_does_not_round_beside_a_large_column(rng, kind, large_rows, is_rounded):
    x = rng.normal(size=(256, 40))
    x[:large_rows, 0] += 2000
    exact, mixed = (FNN([40, 40, 40, 1], precision=each, random_state=0) for each in (None, "mixed"))
    first, second = (net.fit(kind(x), x[:, 1], epochs=2).loss for net in (exact, mixed))
    assert (first != second) == is_rounded


def squared(raw, target):
    return ((raw - target) ** 2).sum(axis=1), 2 * (raw - target)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_keeps_what_no_file_holds(data, duplicate):
    net = FNN([3, 2], loss=losses.Custom(squared), n_jobs=2, precision="mixed", weight_decay=0.1)
    net.fit(*data, epochs=2)
    net.note = "mine"
    twin = duplicate(net)
    assert (twin.n_jobs, twin.note, twin.history, twin.precision) == (2, "mine", net.history, net.precision)
    assert twin.loss(*data) == net.loss(*data)


def test_a_pickle_names_no_class_but_the_network(data):
    net = FNN([3, 5, 2])
    net.fit(*data, epochs=1)
    net.infer(data[0])
    assert re.findall(rb"thalweg\.[\w.]+", pickle.dumps(net, protocol=0)) == [b"thalweg.network"]


def test_other_libraries_names_point_to_ours():
    net = FNN([1, 1])
    with pytest.raises(AttributeError, match=r"no attribute 'predict'\. Use 'infer'"):
        net.predict([1])
    with pytest.raises(AttributeError, match=r"no attribute 'nonsense'\.$"):
        net.nonsense()
