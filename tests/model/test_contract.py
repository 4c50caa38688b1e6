"""The estimators as scikit-learn, pickle and model files see them."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import thalweg
from thalweg import Classifier, Regressor, losses

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": "Repeating a row changes the random folds and batches."
    for form in ("dense", "sparse")
}


@parametrize_with_checks(
    [Classifier(members=2, epochs=12), Regressor(members=2, epochs=12)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_search_over_a_pipeline(penguins):
    x, y = penguins
    pipeline = make_pipeline(SimpleImputer(), Classifier(members=2, random_state=0))
    search = GridSearchCV(pipeline, {"classifier__width": [16], "classifier__depth": [0, 2]}, cv=2)
    search.fit(x.select_dtypes("number").drop(columns="year"), y)
    assert search.best_score_ > 0.93
    hidden = search.best_estimator_[-1].model_.networks[0].architecture.sizes[1:-1]
    assert hidden == (16,) * search.best_params_["classifier__depth"]


def test_the_same_seed_gives_the_same_model_on_any_number_of_threads(classifier, penguins):
    again = clone(classifier).set_params(n_jobs=1).fit(*penguins)
    np.testing.assert_array_equal(again.predict_proba(penguins[0]), classifier.predict_proba(penguins[0]))


def test_a_pickle_holds_no_private_class(classifier):
    assert b"thalweg._" not in pickle.dumps(classifier)


def test_a_pickle_keeps_a_custom_loss(penguins):
    x = penguins[0].drop(columns="year")
    model = Regressor(loss=losses.Custom(_squares), members=1, epochs=2).fit(x, penguins[0]["year"] - 2008)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.permutation_importances(x, x["sex"].isna()) == model.permutation_importances(
        x, x["sex"].isna()
    )


def _squares(raw, target):
    return ((raw - target) ** 2).sum(axis=1), 2 * (raw - target)


def test_pickle(classifier, penguins):
    classifier.predict(penguins[0])
    copy = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(copy.predict_proba(penguins[0]), classifier.predict_proba(penguins[0]))


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (Classifier(class_weight={2008: 2}, column_kinds={"sex": "ignore"}), lambda x: x["year"]),
        (Classifier(), lambda x: x["year"] > 2007),
        (Regressor(quantiles=(0.1, 0.9)), lambda x: x["year"] * 1.5),
        (Regressor(loss=losses.Huber(2)), lambda x: np.c_[x["year"], -x["year"]]),
    ],
)
def test_save_and_load(estimator, target, penguins, tmp_path):
    x, y = penguins[0].drop(columns="year"), target(penguins[0])
    estimator.set_params(members=2, epochs=4, random_state=1).fit(x, y).save(tmp_path / "model")
    loaded = thalweg.load(tmp_path / "model")
    assert (type(loaded), loaded.get_params()) == (type(estimator), estimator.get_params())
    assert loaded.oof_scores_ == estimator.oof_scores_
    np.testing.assert_array_equal(loaded.predict(x), estimator.predict(x), strict=True)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (Classifier(), ["a", "b", None, "a"], "missing at row 2"),
        (Classifier(), ["a", "b", "a", np.nan], "missing at row 3"),
        (Classifier(), [1, np.nan, 0, 1], "nan at row 1"),
        (Classifier(), ["a"] * 4, "only one class, 'a'"),
        (Classifier(), ["a", "b", "a"], "4 rows of inputs and 3 targets"),
        (Classifier(), [[0, 2], [1, 2], [0, 2], [1, 2]], "Column 1 of the target has only one class"),
        (Classifier(loss="mse"), [0, 1, 0, 1], "predicts values"),
        (Classifier(loss="binary_cross_entropy"), [0, 1, 2, 1], "needs two classes"),
        (Classifier(class_weight={"c": 2}), ["a", "b"] * 2, "'c' is not one of the classes"),
        (Regressor(), [1, 2, np.nan, 4], "nan at row 2"),
        (Regressor(loss="poisson"), [1, -2, 3, 4], "-2 at row 1"),
        (Regressor(loss="cross_entropy"), [1, 2, 3, 4], "predicts classes"),
        (Regressor(loss="maee"), [1, 2, 3, 4], "Did you mean 'mae'"),
        (Regressor(members=0), [1, 2, 3, 4], "members must be"),
        (Regressor(loss="mae", quantiles=[0.5]), [1, 2, 3, 4], "quantiles go with"),
    ],
)
def test_a_mistake_is_named(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(np.arange(8.0).reshape(4, 2), y)


def test_an_absent_column_is_named(classifier, penguins):
    with pytest.raises(ValueError, match="no column 'island'"):
        classifier.predict(penguins[0].drop(columns="island"))
