"""Editing, copying and converting fitted models."""

import copy
import pickle
import re

import joblib
import numpy as np
import pytest
from sklearn import neural_network as theirs

from thalweg.neural_network import MLPClassifier, MLPRegressor


def edit_in_place(model):
    model.coefs_[0][2] *= -3


def replace_an_item(model):
    model.intercepts_[1] = np.linspace(-1, 1, 5)


def replace_the_list(model):
    model.coefs_ = [matrix / 2 for matrix in model.coefs_]


@pytest.mark.parametrize("change", [edit_in_place, replace_an_item, replace_the_list])
def test_changed_weights_take_effect(problems, change):
    problem = problems["multiclass"]
    pair = problem.pair()
    for model in pair:
        change(model.fit(problem.x, problem.y))
    problem.assert_same(*pair)
    problem.assert_same(*(model.partial_fit(problem.x, problem.y) for model in pair))


def test_weights_that_were_set_aside_can_be_put_back(problems):
    x, y, *_ = problem = problems["single"]
    model = problem.make().fit(x, y)
    before, saved = model.predict(x), (model.coefs_, model.intercepts_)
    replace_the_list(model)
    model.partial_fit(x, y)
    model.coefs_, model.intercepts_ = saved
    np.testing.assert_array_equal(model.predict(x), before)


def test_a_model_made_by_assignment():
    model = MLPRegressor()
    model.coefs_, model.intercepts_ = [[[1, -1]], [[2], [3]]], [[0, 0], [10]]
    model.out_activation_ = "identity"
    assert model.predict([[1], [-1]]).tolist() == [12, 13]
    model.coefs_[1] = np.ones((3, 1))
    with pytest.raises(ValueError, match="shapes"):
        model.predict([[1]])


def test_copies_train_on_alike(problems, tmp_path):
    x, y, *_ = problem = problems["binary"]
    model = problem.make(dropout=0.2).partial_fit(x, y, classes=["no", "yes"])
    joblib.dump(model, tmp_path / "model")
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), joblib.load(tmp_path / "model", "r")]
    model.partial_fit(x, y)
    for other in copies:
        problem.assert_same(other.partial_fit(x, y), model, 0)


@pytest.mark.parametrize(
    "settings", [{}, {"solver": "lbfgs", "activation": "tanh"}, {"early_stopping": True}]
)
def test_conversion_both_ways(problem, settings):
    mine, reference = (model.fit(problem.x, problem.y) for model in problem.pair(**settings))
    exported, imported = mine.to_sklearn(), type(mine).from_sklearn(reference)
    assert type(exported) is type(reference)
    assert exported.get_params() == reference.get_params()
    problem.assert_same(imported, reference)
    np.testing.assert_allclose(problem.outputs(exported), problem.outputs(mine), 1e-12, 1e-12)
    assert exported.score(problem.x, problem.y) == pytest.approx(mine.score(problem.x, problem.y))
    before = problem.outputs(mine)
    for model in (exported, imported, reference):
        model.set_params(warm_start=True).fit(problem.x, problem.y)
    problem.assert_same(imported, reference)
    assert exported.loss_ == pytest.approx(reference.loss_)
    np.testing.assert_array_equal(problem.outputs(mine), before)


def test_what_cannot_be_converted(problems):
    x, y, *_ = problem = problems["single"]
    with pytest.raises(ValueError, match="no 'gelu' activation"):
        problem.make(activation="gelu").fit(x, y).to_sklearn()
    with pytest.raises(TypeError, match="Expected scikit-learn's MLPClassifier"):
        MLPClassifier.from_sklearn(problem.make(theirs).fit(x, y))


@pytest.mark.parametrize("settings", [{}, {"solver": "sgd", "early_stopping": True}, {"solver": "lbfgs"}])
def test_a_pickle_names_only_the_estimator_and_public_optimisers(problem, settings):
    model = problem.make(**settings).fit(problem.x, problem.y)
    named = set(re.findall(rb"thalweg\.[\w.]+", pickle.dumps(model, protocol=0)))
    assert named - {b"thalweg.optimizers"} == {type(model).__module__.encode()}
