"""The options that scikit-learn lacks."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.utils.class_weight import compute_sample_weight

from thalweg import FNN
from thalweg._engine.precision import Precision
from thalweg.neural_network import MLPRegressor


@pytest.mark.parametrize("class_weight", ["balanced", {-5: 4, 15: 0.5}])
def test_class_weight_multiplies_sample_weight(problems, class_weight):
    x, y, weights, *_ = problem = problems["multiclass"]
    reference = problem.pair()[1].fit(x, y, weights * compute_sample_weight(class_weight, y))
    problem.assert_same(problem.make(class_weight=class_weight).fit(x, y, weights), reference)


@pytest.mark.parametrize(("loss", "expected"), [("absolute_error", 0.25), ("quantile", 0.81)])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_losses_find_their_quantile(loss, expected, early_stopping):
    y = np.linspace(0, 1, 4001) ** 2
    model = MLPRegressor(loss, (), quantile=0.9, learning_rate_init=0.005, random_state=0, tol=0)
    model.set_params(early_stopping=early_stopping, validation_fraction=0.5).fit(np.zeros((len(y), 1)), y)
    assert model.predict([[0]])[0] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("activation", ["leaky_relu", "gelu", "silu"])
def test_further_activations(problems, activation):
    x, y, *_ = problem = problems["several"]
    model = problem.make(activation=activation).fit(x, y)
    net = FNN([6, 7, 5, 3], activation=activation, dtype="float64")
    net.weights, net.biases = model.coefs_, model.intercepts_
    np.testing.assert_array_equal(model.predict(x), net.infer(x))


def test_dropout_is_seeded_and_acts_only_in_training(problems):
    x, y, *_ = problem = problems["single"]
    first, second, plain = (problem.make(dropout=share).fit(x, y) for share in (0.5, 0.5, 0))
    assert first.loss_curve_ == second.loss_curve_ != plain.loss_curve_
    np.testing.assert_allclose(first.predict(x), first.to_sklearn().predict(x), atol=1e-12)


def test_validation_loss_is_on_the_scale_of_the_training_loss(problem):
    x, y, weights, *_ = problem
    model = problem.make().fit(x[:60], y[:60], X_val=x[60:], y_val=y[60:], sample_weight_val=weights[60:])
    assert model.loss_curve_ == problem.make().fit(x[:60], y[:60]).loss_curve_
    # A single batch's loss is taken before its step.
    reference = model.to_sklearn().set_params(alpha=0).partial_fit(x[60:], y[60:], weights[60:])
    assert len(model.validation_loss_curve_) == 6
    assert model.validation_loss_curve_[-1] == pytest.approx(reference.loss_)


def test_early_stopping_on_given_rows(problems):
    x, y, *_ = problem = problems["single"]
    model = problem.make(early_stopping=True, max_iter=100).fit(x, y, X_val=x, y_val=-y)
    assert model.t_ == 90 * model.n_iter_ < 9000
    assert metrics.r2_score(-y, model.predict(x)) == max(model.validation_scores_)


def test_validation_loss_of_held_out_rows(problems):
    x, y, *_ = problem = problems["single"]
    assert problem.make(early_stopping=True).fit(x, y).validation_loss_curve_ is None
    model = problem.make(early_stopping=True, validation_loss=True).fit(x, y)
    half_variances = np.divide(model.validation_loss_curve_, 1 - np.array(model.validation_scores_))
    np.testing.assert_allclose(half_variances, [half_variances[0]] * 6)


def test_threads_and_precision(problems):
    x, y, *_ = problem = problems["multiclass"]
    one, two, half = (
        problem.make(hidden_layer_sizes=(64, 64), **settings).fit(x.astype("float32"), y)
        for settings in ({"n_jobs": 1}, {"n_jobs": 2}, {"precision": "mixed"})
    )
    np.testing.assert_array_equal(one.coefs_[1], two.coefs_[1])
    np.testing.assert_allclose(half.loss_curve_, one.loss_curve_, 0.02)
    assert np.array_equal(half.coefs_[1], one.coefs_[1]) == (Precision("mixed").arithmetic == "float32")
