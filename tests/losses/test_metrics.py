import numpy as np
import pandas as pd
import pytest

from thalweg import FNN, is_correct_class_single, mean_square_loss_single


@pytest.mark.parametrize(
    ("prediction", "target", "correct"),
    [
        ([0.2, 0.7, 0.1], 1, True),
        ([0.2, 0.7, 0.1], [0, 1, 0], True),
        ([0.2, 0.7, 0.1], [2], False),
        ([0.5, 0.5], 0, True),
        ([0.5, 0.5], 1, False),
        ([-3, -1, -2], 1, True),
        ([0.3], [1], False),
        ([0.3], [0], True),
        (0.5, 1, True),
    ],
)
def test_is_correct_class_single(prediction, target, correct):
    assert is_correct_class_single(prediction, target) is correct


def test_mean_square_loss_single():
    assert mean_square_loss_single([1, 2], [0, 5]) == 5


@pytest.mark.parametrize("classes", [2, 17, 40])
def test_mean_accuracy_is_the_mean_of_the_metric(classes, rng):
    net, x = FNN([3, classes], loss="cross_entropy", random_state=0), rng.normal(size=(400, 3))
    prediction = net.infer(x)
    labels = (prediction.argmax(axis=1) + (np.arange(400) % 4 == 0)) % classes
    rows = np.eye(classes)[labels]
    for targets in (labels, rows, list(rows), pd.DataFrame(rows)):
        assert net.mean_accuracy(list(x), targets, is_correct_class_single) == 0.75
        assert net.mean_accuracy(x, targets, lambda p, y: is_correct_class_single(p, y)) == 0.75
    squares = net.mean_accuracy(x, rows, mean_square_loss_single)
    assert squares == pytest.approx(((prediction - rows) ** 2).mean())


def test_mean_accuracy_over_many_parts_and_one_output(rng):
    net = FNN([300, 100, 1], loss="binary_cross_entropy", random_state=0, n_jobs=2)
    x, y = rng.normal(size=(8000, 300)), rng.integers(2, size=8000)
    assert net.mean_accuracy(x, y, is_correct_class_single) == ((net.infer(x)[:, 0] >= 0.5) == y).mean()


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        ([[1, 2]], [0, 1], "1 inputs and 2 targets"),
        ([], [], "0 inputs"),
        ([[1, 2]], [3], "3 at row 0"),
        ([[1, 2]], [[0, 1]], "2 columns, but there are 3"),
        ([[1, 2], [1, np.nan]], [0, 0], "nan at row 1, column 1"),
    ],
)
def test_mean_accuracy_errors(inputs, targets, message):
    with pytest.raises(ValueError, match=message):
        FNN([2, 3]).mean_accuracy(inputs, targets, is_correct_class_single)


@pytest.mark.parametrize("metric", [is_correct_class_single, mean_square_loss_single])
@pytest.mark.parametrize("prediction", [[], [[1, 0], [0, 1]], [np.nan, 1], [1, 0, 0]])
def test_single_metrics_refuse_what_is_not_one_matching_example(metric, prediction):
    with pytest.raises(ValueError, match=r"prediction|columns"):
        metric(prediction, [0, 1])
