import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from guards import guarded
from reference import LINKS, finite_differences, random_target, row_losses
from thalweg import FNN, losses

OBJECTS = [
    *map(losses.get, losses.LOSSES),
    losses.Huber(0.3),
    losses.Tweedie(1.2),
    losses.Quantile([0.1, 0.2, 0.7]),
    losses.CrossEntropy(label_smoothing=0.2),
    losses.BinaryCrossEntropy(label_smoothing=0.2),
]
every_loss = pytest.mark.parametrize("loss", OBJECTS, ids=repr)
both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def test_values_worked_by_hand():
    prediction, target = [[1, 2, 3], [0, 0, 0]], [[1, 0, 0], [1, 1, 1]]
    assert losses.mse(prediction, target) == pytest.approx(16 / 6)
    assert losses.half_sum_squares(prediction, target) == pytest.approx(4)
    assert losses.mae(prediction, target) == pytest.approx(8 / 6)
    assert losses.mae(prediction, target, sample_weight=[3, 1]) == pytest.approx(1.5)
    assert losses.binary_cross_entropy([0.9, 0.2], [1, 0]) == pytest.approx(-math.log(0.9 * 0.8) / 2)
    for target in ([2, 0], [[0, 0, 1], [1, 0, 0]]):
        value = losses.cross_entropy([[0.1, 0.2, 0.7], [0.5, 0.5, 0]], target)
        assert value == pytest.approx(-math.log(0.7 * 0.5) / 2)
    assert losses.cross_entropy([[0.25, 0.75]], [[0.5, 0.5]]) == pytest.approx(-math.log(3 / 16) / 2)


@every_loss
@both_precisions
def test_agrees_with_the_reference_inside_guards(loss, dtype, rng):
    tolerance = 30 * float(np.finfo(dtype).eps)
    for rows, outputs in [(1, 3), (7, 6), (16, 15), (17, 18), (33, 33), (500, 3)]:
        outputs += outputs % loss.outputs_per_target
        for weights in (None, rng.uniform(0, 2, rows)):
            with guarded() as copy:
                raw = copy(rng.normal(0, 2, (rows, outputs)).astype(dtype))
                target = copy(random_target(loss, rows, outputs, rng).astype(dtype))
                value, gradient = loss.value_and_gradient(raw, target, sample_weight=weights)
                prediction = loss.predict(raw)
            values, slopes = row_losses(loss, raw.astype(float), target)
            slopes = slopes * (1 / rows if weights is None else weights[:, None] / weights.sum())
            assert type(value) is float
            assert value == loss(raw, target, sample_weight=weights)
            assert value == pytest.approx(np.average(values, weights=weights), rel=tolerance)
            assert gradient.dtype == dtype
            assert_allclose(gradient, slopes, atol=tolerance * abs(slopes).max())
            assert_allclose(prediction, loss.arrange(LINKS[loss.link](raw.astype(float))), rtol=tolerance)


@every_loss
def test_gradient_of_several_columns_is_the_derivative_of_the_value(loss, rng):
    raw, target, weights = rng.normal(size=(5, 6)), random_target(loss, 5, 6, rng), rng.random(5)
    slopes = finite_differences(lambda: loss(raw, target, sample_weight=weights), [raw])
    assert_allclose(loss.value_and_gradient(raw, target, sample_weight=weights)[1].ravel(), slopes, atol=1e-7)


@every_loss
def test_pull_back_is_the_derivative_of_the_prediction(loss, rng):
    raw = rng.normal(size=(4, 6))
    for index in range(6):
        slopes = finite_differences(lambda index=index: loss.predict(raw)[:, index].sum(), [raw])
        assert_allclose(loss.pull_back(raw, index).ravel(), slopes, atol=1e-7)


@every_loss
def test_unlink_undoes_the_link_and_stays_finite(loss, rng):
    prediction = loss.predict(rng.normal(size=(4, 6)))
    assert_allclose(loss.predict(loss.unlink(prediction)), prediction)
    assert np.isfinite(loss.unlink(np.eye(6, dtype=np.float32))).all()


@every_loss
def test_a_loss_comes_back_from_json(loss):
    assert losses.from_json(json.loads(json.dumps(loss.to_json()))) == loss


@pytest.mark.parametrize("name", ["mse", "half_sum_squares", "mae", "binary_cross_entropy"])
def test_a_column_and_a_flat_array_mean_the_same(name, rng):
    function, (prediction, target, weights) = getattr(losses, name), rng.random((3, 100))
    assert function(prediction[:, None], target) == function(prediction, target)
    assert function(prediction, target[:, None]) == function(prediction, target)
    each = [function([p], [y]) for p, y in zip(prediction, target, strict=True)]
    weighted = function(prediction[:, None], target, sample_weight=weights)
    assert weighted == pytest.approx(np.average(each, weights=weights))
    assert losses.get(name).value_and_gradient(prediction, target[:, None])[1].shape == (100,)


@both_precisions
@pytest.mark.parametrize("weights", [None, [3]])
def test_binary_logits_at_the_extremes(dtype, weights):
    for logit, label, value, slope in [(-120, 1, 120, -1), (0, 0, math.log(2), 0.5), (1e30, 0, 1e30, 1)]:
        found = losses.BinaryCrossEntropy().value_and_gradient(dtype([logit]), [label], sample_weight=weights)
        assert (found[0], found[1][0]) == pytest.approx((value, slope))
    tiny = losses.binary_cross_entropy(dtype([40]), [1], from_logits=True)
    assert tiny == pytest.approx(math.exp(-40), rel=1e-6, abs=0)


@both_precisions
def test_logits_far_apart(dtype):
    raw, largest = dtype([[-500, 0, 700]]), np.finfo(dtype).max
    assert losses.cross_entropy(raw, [0], from_logits=True) == 1200
    assert_allclose(losses.CrossEntropy().value_and_gradient(raw, [0])[1], [[-1, 0, 1]], atol=1e-300)
    assert_allclose(losses.softmax(raw), [[0, 0, 1]], atol=1e-300)
    assert_array_equal(losses.softmax(dtype([-largest, largest, largest])), [0, 0.5, 0.5])
    assert_array_equal(losses.softmax(dtype([-largest, -largest])), [0.5, 0.5])


def test_probabilities_are_never_clipped():
    assert losses.binary_cross_entropy([0, 1], [0, 1]) == losses.cross_entropy([[0, 1]], [1]) == 0
    assert losses.binary_cross_entropy([0], [1]) == losses.binary_cross_entropy([1], [0]) == math.inf
    assert losses.cross_entropy([[0, 1]], [0]) == math.inf
    assert losses.cross_entropy([[0, 1], [0, 1]], [0, 1], sample_weight=[0, 1]) == 0
    assert losses.binary_cross_entropy([1e-300], [1]) == pytest.approx(300 * math.log(10))
    assert losses.binary_cross_entropy([1e-20], [0]) == pytest.approx(1e-20, abs=0)


def test_float32_neither_overflows_nor_drifts():
    assert losses.mse(np.float32([1e25]), np.float32([0])) == pytest.approx(1e50)
    errors = np.full(2_000_000, 0.1, np.float32)
    assert losses.mae(errors, errors * 0) == pytest.approx(0.1, rel=1e-6)


@pytest.mark.parametrize("dtype", ["u1", "i8", "?", "f2", "f4", ">f8", "g", "O"])
def test_any_real_dtype_gives_the_same_value(dtype):
    prediction, target, weights = (np.array(row, dtype) for row in ([0, 1, 1], [1, 1, 0], [1, 1, 1]))
    assert losses.mse(prediction, target) == pytest.approx(2 / 3)
    weights[0] = 0
    assert losses.mae([5.0, 1, 2], [0.0, 0, 0], sample_weight=weights) == pytest.approx(1.5, rel=1e-14)
    assert losses.weight_decay([prediction], 0.5) == 1


def test_narrow_weights_are_scaled_at_full_precision():
    assert losses.mae([1, 1, 1], [0, 0, 0], sample_weight=np.float16([1, 2, 4])) == pytest.approx(1, 1e-14)


def test_softmax_runs_along_the_last_axis(rng):
    raw = rng.normal(size=(5, 4, 3)).T
    assert_allclose(losses.softmax(raw), np.exp(raw) / np.exp(raw).sum(axis=-1, keepdims=True))


def test_one_hot():
    assert_array_equal(losses.one_hot([2, 0], 3), [[0, 0, 1], [1, 0, 0]])
    assert_array_equal(losses.one_hot(1, 2), [0, 1])
    assert_array_equal(losses.one_hot([["a"], ["b"]], ["b", "a"]), [[0, 1], [1, 0]])
    assert_array_equal(losses.one_hot([1, "a"], ["a", 1]), [[0, 1], [1, 0]])
    assert losses.one_hot([], 3).shape == (0, 3)


def test_weight_decay_has_no_half():
    assert losses.weight_decay([[[1, 2], [3, 4]], [5]], 0.1) == pytest.approx(5.5)
    assert losses.weight_decay([], 0.1) == losses.weight_decay([[1e200]], 0) == 0


def test_quantiles_never_cross():
    assert_array_equal(losses.Quantile([0.1, 0.9]).predict([[2, 1, 0, 3]]), [[1, 2, 0, 3]])


@pytest.mark.parametrize(
    ("elsewhere", "ours"),
    [
        ("categorical_crossentropy", "cross_entropy"),
        ("sparse_categorical_crossentropy", "cross_entropy"),
        ("CrossEntropyLoss", "cross_entropy"),
        ("binary_crossentropy", "binary_cross_entropy"),
        ("BCEWithLogitsLoss", "binary_cross_entropy"),
        ("squared_error", "mse"),
        ("L1Loss", "mae"),
        ("l2", "mse"),
        ("mean_absolute_error", "mae"),
        ("reg:tweedie", "tweedie"),
        ("GaussianNLLLoss", "gaussian"),
        ("gama", "gamma"),
    ],
)
def test_another_librarys_name_points_to_ours(elsewhere, ours):
    with pytest.raises(ValueError, match=f"Did you mean '{ours}'"):
        losses.get(elsewhere)


def test_sigmoid_points_to_logistic():
    with pytest.raises(ValueError, match="Did you mean 'logistic'"):
        FNN([1, 2, 1], activation="sigmoid")


def test_a_formula_from_outside_is_refused_and_not_silently_replaced():
    with pytest.raises(TypeError, match=r"losses\.Custom"):
        type("Quartic", (losses.Loss,), {"name": "quartic", "formula": None, "__module__": "mine"})
    type("Mine", (losses.MAE,), {"name": "mse", "__module__": "mine"})
    assert losses.LOSSES["mse"] is losses.MSE


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: losses.mse([1, 2, 3], [1, 2]), "3 rows, but target has 2"),
        (lambda: losses.mse([[1, 2]] * 2, [1, 2]), "1 columns, but there are 2 outputs"),
        (lambda: losses.mse([], []), "prediction is empty"),
        (lambda: losses.mse([[[1]]], [1]), r"shape is \(1, 1, 1\)"),
        (lambda: losses.mse([[1], [1, 2]], [1, 2]), "rows of equal length"),
        (lambda: losses.mse(["a"], [1]), "such as 'a'"),
        (lambda: losses.mse([1j], [1]), "real numbers"),
        (lambda: losses.mse([10**400], [1]), "prediction must be numbers"),
        (lambda: losses.mse(np.ma.array([1, 2], mask=[0, 1]), [1, 2]), "masked"),
        (lambda: losses.mae([1, math.nan], [1, 2]), "prediction is nan at row 1"),
        (lambda: losses.mae([[1, 2]], [[1, math.inf]]), "target is inf at row 0, column 1"),
        (lambda: losses.mae([1, math.nan], [1, 2], sample_weight=[1, 0]), "nan at row 1"),
        (lambda: losses.mse([1, 2], [1, 2], sample_weight=[1]), "each of 2 rows"),
        (lambda: losses.mse([1, 2], [1, 2], sample_weight=[1, -1]), "-1 at row 1"),
        (lambda: losses.mse([1, 2], [1, 2], sample_weight=[0, 0]), "sum above zero"),
        (lambda: losses.mse([1, 2], [1, 2], sample_weight=[1e308, 1e308]), "finite sum"),
        (lambda: losses.binary_cross_entropy([0.5, 0.5], [0, 2]), "target is 2 at row 1"),
        (lambda: losses.binary_cross_entropy([3], [-1], from_logits=True), "target is -1 at row 0"),
        (lambda: losses.binary_cross_entropy([1.5], [1]), "1.5 at row 0.*from_logits"),
        (lambda: losses.cross_entropy([[-1, 2]], [1]), "-1 at row 0, column 0.*from_logits"),
        (lambda: losses.cross_entropy([[0.1] * 10], [10]), "10 at row 0.*0 to 9"),
        (lambda: losses.cross_entropy([[0.5, 0.5]], [-1]), "-1 at row 0"),
        (lambda: losses.cross_entropy([[0.5, 0.5]], [0.5]), "0.5 at row 0.*whole number"),
        (lambda: losses.cross_entropy([[0.5, 0.5]], [[1, 1]]), "sum of target is 2 at row 0"),
        (lambda: losses.cross_entropy([0.5, 0.5], [0, 1]), "two or more classes"),
        (lambda: losses.cross_entropy([[0, -math.inf]], [0], from_logits=True), "-inf at row 0, column 1"),
        (lambda: losses.Poisson()([0], [-1]), "-1 at row 0: poisson needs targets of at least 0"),
        (lambda: losses.Quantile()([[1, 2]], [1]), "3 quantiles"),
        (lambda: losses.Quantile()([[1, 2, 3]], [[1, 2, 3]]), "3 columns, and each needs an output"),
        (lambda: losses.Quantile([0.9, 0.1]), "rising order"),
        (lambda: losses.Huber(0), "delta"),
        (lambda: losses.CrossEntropy(label_smoothing=1), "label_smoothing"),
        (lambda: losses.get("crossentropy"), "Did you mean 'cross_entropy'"),
        (lambda: losses.softmax([1, math.nan]), "z is nan"),
        (lambda: losses.softmax([]), "at least one value"),
        (lambda: losses.one_hot([0, 3], 3), "3 at row 1"),
        (lambda: losses.one_hot(["c"], ["a", "b"]), "'c' is not one of"),
        (lambda: losses.one_hot(["a"], ["a", "a"]), "twice"),
        (lambda: losses.weight_decay([[1], [math.nan]], 1), r"parameters\[1\] is nan"),
        (lambda: losses.weight_decay([[1]], -1), "strength"),
    ],
)
def test_errors_say_what_and_where(call, message):
    with pytest.raises(ValueError, match=message):
        call()
