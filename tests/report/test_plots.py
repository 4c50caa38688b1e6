import numpy as np
import pytest
from sklearn import metrics

from thalweg import FNN, plots

X = np.random.default_rng(0).normal(size=200)


def test_confusion_counts():
    axes = plots.confusion_matrix(list("aaab"), list("abbb")).axes[0]
    assert {t.get_position(): t.get_text() for t in axes.texts} == {(0, 0): "1", (1, 0): "2", (1, 1): "1"}


def test_calibration_points():
    axes = plots.calibration([0, 1, 1, 1], [0.25, 0.25, 0.9, 0.9]).axes[0]
    assert axes.lines[-1].get_xydata().tolist() == [[0.25, 0.5], [0.9, 1]]


def test_a_million_residuals_keep_the_largest():
    target = np.zeros(1_000_000)
    target[123] = 7
    points = plots.residuals(target, np.ones(len(target))).axes[0].collections[0].get_offsets()
    assert len(points) <= 4000
    assert points[:, 1].max() == 6


def test_loss_curves_keep_the_penalty_apart():
    net = FNN([1, 4, 1], weight_decay=0.01, random_state=0)
    history = net.fit(X, X, epochs=3, validation_fraction=0.2, keep_best=True)
    losses, penalty = plots.loss_curves(history).axes
    drawn = [list(line.get_ydata()) for line in [*losses.lines, *penalty.lines]]
    assert drawn == [history.loss, history.validation_loss, [min(history.validation_loss)], history.penalty]


def test_curves_are_scikit_learns_with_ties_and_weights(rng):
    probability, weights = rng.random(200).round(1), rng.integers(3, size=200)
    target = rng.random(200) < probability
    given = (np.where(target, "yes", "no"), np.c_[1 - probability, probability], ["no", "yes"])
    curve, half, _ = plots.roc_curve(*given, sample_weight=weights).axes[0].lines
    *expected, thresholds = metrics.roc_curve(
        target, probability, sample_weight=weights, drop_intermediate=False
    )
    assert curve.get_xydata() == pytest.approx(np.transpose(expected))
    assert half.get_xydata() == pytest.approx(np.transpose(expected)[thresholds == 0.5])

    curve, _, guessing = plots.precision_recall_curve(*given, sample_weight=weights).axes[0].lines
    recall, precision = curve.get_data()
    area = metrics.average_precision_score(target, probability, sample_weight=weights)
    assert np.diff(recall) @ precision[1:] == pytest.approx(area)
    assert guessing.get_ydata()[0] == pytest.approx(np.average(target, weights=weights))


def test_a_curve_of_many_rows_has_few_points_and_the_same_area(rng):
    probability = rng.random(200_000)
    target = rng.random(len(probability)) < probability
    x, y = plots.roc_curve(target, probability).axes[0].lines[0].get_data()
    assert len(x) < 2100
    assert np.trapezoid(y, x) == pytest.approx(metrics.roc_auc_score(target, probability), abs=1e-4)


@pytest.mark.parametrize("plot", [plots.roc_curve, plots.precision_recall_curve])
@pytest.mark.parametrize(
    ("target", "probabilities", "message"),
    [
        ([0, 1, 2], np.eye(3), "two classes"),
        ([1, 1], [0.2, 0.3], "both classes"),
        ([0, 1], [0.2, np.nan], "from 0 to 1"),
        (["a", "b"], [0.2, 0.3], "Give classes"),
        ([0, 1], [0.2], "must match"),
    ],
)
def test_curves_refuse_what_they_cannot_draw(plot, target, probabilities, message):
    with pytest.raises(ValueError, match=message):
        plot(target, probabilities)


def test_periods_keep_a_moment_together_and_skip_rows_without_one(rng):
    days = np.array(["2024-01-01"] * 70 + ["2024-03-01"] * 30 + ["NaT"], "datetime64[D]")
    errors, weights = np.r_[[1] * 70, [2, 5] * 15, 99], np.r_[[1] * 70, [2, 1] * 15, 1]
    order = rng.permutation(len(days))
    figure = plots.errors_over_time(days[order], {"error": errors[order]}, sample_weight=weights[order])
    middles, means = figure.axes[0].lines[0].get_data()
    assert middles.astype(str).tolist() == ["2024-01-01", "2024-03-01"]
    assert means == pytest.approx([1, 3])
