"""Labels, bounds and scores."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from thalweg import Classifier, Regressor, losses
from thalweg._model.task import Classes, Values, task_from_json
from thalweg._model.validation.scores import scores, task_loss

QUICK = {"members": 4, "width": 32, "random_state": 0}


def stored(task):
    return task_from_json(json.loads(json.dumps(task.to_json())))


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_intervals_are_classes_in_their_own_order(rng):
    x = rng.uniform(0, 20, (300, 1))
    model = Classifier(**QUICK).fit(x, pd.cut(x[:, 0], [0, 5, 10, 20]))
    assert model.classes_.tolist() == ["(0, 5]", "(5, 10]", "(10, 20]"]
    assert model.predict([[2], [15]]).tolist() == ["(0, 5]", "(10, 20]"]


def test_variable_width_strings_are_labels():
    y = np.array(["b", "a", "b"], np.dtypes.StringDType())
    task = stored(Classes.learn(y, None))
    assert (task.classes.tolist(), task.encode(y).tolist()) == (["a", "b"], [[1], [0], [1]])


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
def test_a_missing_label_is_no_class(gap):
    with pytest.raises(ValueError, match="missing at row 1"):
        Classes.learn(["a", gap, "b"], None)


def test_two_ratings_are_two_targets_with_five_classes_each(rng):
    x = rng.uniform(0.5, 5.5, (1000, 2))
    y = x.round().astype(int)
    predicted = Classifier(**QUICK).fit(x, y).predict(x)
    assert predicted.dtype == y.dtype
    assert (predicted == y).mean() > 0.93


def test_ratings_stay_whole_numbers_beside_gaps():
    y = [[1, 4], [2, np.nan], [1, 5]]
    task = Classes.learn(y, None)
    assert task.class_names(["a", "b"]) == ["a_1", "a_2", "b_4", "b_5"]
    assert_array_equal(task.encode(y), [[1, 0, 1, 0], [0, 1, np.nan, np.nan], [1, 0, 0, 1]])


def test_targets_with_classes_of_their_own(rng):
    y = pd.DataFrame({"size": [1, 2, 3, 3], "colour": ["red", "blue", None, "red"]})
    task = stored(Classes.learn(y, None))
    assert [classes.tolist() for classes in task.classes_by_target] == [[1, 2, 3], ["blue", "red"]]
    raw = np.tile(losses.BinaryCrossEntropy().unlink([0.1, 0.1, 0.3, 0.2, 0.6]), (4, 1))
    columns = task.details(task.decode(raw), list(y))
    assert (columns["prediction_size"][0], columns["prediction_colour"][0]) == (3, "red")
    assert_allclose(
        [columns["probability_size_3"], columns["probability_colour_red"]], [[0.6] * 4, [0.75] * 4]
    )
    measured = scores(task, raw, task.encode(y), None, list(y))
    assert (measured["accuracy"], measured["accuracy[colour]"]) == pytest.approx((0.5, 2 / 3))
    assert measured["cross_entropy[size]"] == pytest.approx(-np.log(0.2 * 0.6) / 2)


@pytest.mark.parametrize("container", [list, pl.Series, pd.Series])
def test_one_long_label_does_not_widen_every_row(container):
    y = container(["x" * 2000] + ["a", "b"] * 10_000)

    def use():
        task = Classes.learn(y, None)
        task.point(np.eye(3)[task.encode(y)[:, 0]])

    assert peak_bytes(use) < 10e6  # At a fixed width, the labels would take 160 MB.


def test_fixed_width_labels_are_not_predicted_at_a_wasteful_width():
    task = Classes.learn(np.array(["a", "x" * 2000]), None)
    assert peak_bytes(lambda: task.point(np.zeros((20_000, 2)))) < 10e6


def test_many_classes_are_scored_without_copies_of_the_matrix(rng):
    task = Classes(losses.CrossEntropy(), np.arange(4000))
    raw, target = rng.random((4000, 4000), np.float32), rng.integers(4000, size=(4000, 1))
    measured = {}
    assert peak_bytes(lambda: measured.update(scores(task, raw, target))) < raw.nbytes
    assert measured["accuracy"] == np.mean(raw.argmax(axis=1) == target[:, 0])
    assert measured["cross_entropy"] == pytest.approx(losses.CrossEntropy()(raw, target), rel=1e-5)


@pytest.mark.parametrize("decimals", [0, 9])
def test_ranking_scores_are_scikit_learns_with_ties_and_weights(decimals, rng):
    raw = rng.normal(size=(300, 1)).round(decimals)
    truth, weights = raw[:, 0] + rng.normal(size=300) > 1, rng.integers(3, size=300)
    task = Classes.learn(truth, None)
    measured = scores(task, raw, task.encode(truth), weights)
    for name in ("average_precision", "roc_auc"):
        wanted = getattr(metrics, f"{name}_score")(truth, raw[:, 0], sample_weight=weights)
        assert measured[name] == pytest.approx(wanted)


@pytest.mark.parametrize("loss", ["binary_cross_entropy", "cross_entropy"])
def test_a_class_that_training_lacked_is_a_mistake_with_no_cross_entropy(loss):
    task = Classes.learn(["a", "b"], loss)
    raw = task.loss.unlink([[0.8, 0.2], [0.2, 0.8], [0.8, 0.2]])[:, -task.outputs :]
    with pytest.raises(ValueError, match="'new' is not one of"):
        task.encode(["a", "b", "new"])
    target = task.encode(["a", "b", "new"], allow_new=True)
    assert_array_equal(target, [[0], [1], [-1]])
    measured = scores(task, raw, target)
    assert measured["accuracy"] == measured["balanced_accuracy"] == pytest.approx(2 / 3)
    assert measured["macro_f1"] == pytest.approx(metrics.f1_score([0, 1, 2], [0, 1, 0], average="macro"))
    assert measured["cross_entropy"] == pytest.approx(-np.log(0.8))
    assert task_loss(task, raw, target, None) == pytest.approx(-np.log(0.8))
    assert "cross_entropy" not in scores(task, raw[2:], target[2:])


@pytest.mark.parametrize(
    ("y", "loss", "bounds"),
    [
        (np.arange(1, 22), "mse", (-19, 41)),
        (np.arange(21), "mse", (-20, 40)),
        ([0, 0, 8, 9, 10], "mse", (0, 20)),
        ([1, 2, 2, 3, 11], "mse", (0, 21)),
        ([-1, 2, 2, 3, 11], "mse", (-13, 23)),
        (np.arange(1, 22), "poisson", (0, 41)),
        (np.arange(1, 22), "mae", (-13, 35)),
        ([-1e9, *range(2, 21), 1e6], "mae", (-1e9, 1e6)),
        ([-1e308, 1e308], "mse", (np.finfo(float).min, np.finfo(float).max)),
    ],
)
def test_bounds_leave_room_for_a_trend_and_stop_wild_outputs(y, loss, bounds):
    task = Values.learn(y, loss)
    assert task.decode(np.array([[-1e30], [1e30]]))[:, 0] == pytest.approx(bounds)


def test_a_prediction_can_pass_the_largest_target():
    x = np.linspace(0, 10, 300)[:, None]
    assert Regressor(**QUICK).fit(x, 2 * x[:, 0] + 1).predict([[11]]) > 21.1


def test_columns_are_named_after_their_targets():
    task = Values.learn([[1, 2], [3, 5]], losses.Quantile([0.1, 0.9]))
    columns = task.details(np.array([[[1, 3], [10, 30]]]), ["a", "b"])
    assert [(name, *cells) for name, cells in columns.items()] == [
        ("prediction_a", 2),
        ("prediction_b", 20),
        ("quantile_0.1_a", 1),
        ("quantile_0.9_a", 3),
        ("quantile_0.1_b", 10),
        ("quantile_0.9_b", 30),
    ]
