"""Contributions add up, belong to their own row, and recover a known truth."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg import Classifier, Regressor
from thalweg._model.fitted import Model

STORED = Path(__file__).parents[1] / "stored"
QUICK = {"members": 2, "epochs": 4, "width": 16, "random_state": 0}


def total(explanation):
    return explanation.base_values + explanation.values.sum(axis=1)


@pytest.fixture(scope="module")
def additive():
    rng = np.random.default_rng(0)
    a, b, c, idle = rng.uniform(-2, 2, (4, 3000))
    town = rng.choice(3, 3000, p=[0.7, 0.2, 0.1])
    x = pd.DataFrame({"a": a, "b": b, "c": c, "idle": idle, "town": np.array(list("xyz"))[town], "same": 1})
    terms = np.c_[30 * a + 5 * a * c, 10 * b**2, 5 * a * c, 0 * idle, np.array([0, 20, -30])[town], 0 * idle]
    return x, terms - terms.mean(axis=0), Regressor(members=2, random_state=0).fit(x, 500 + terms.sum(axis=1))


def test_the_terms_of_a_known_truth_are_found_and_an_interaction_is_halved(additive):
    x, terms, model = additive
    explanation = model.explain(x[:300])
    assert explanation.feature_names == list(x)
    assert np.sqrt(np.mean((explanation.values - terms[:300]) ** 2, axis=0)).max() < 1
    assert not explanation.values[:, -1].any()
    np.testing.assert_allclose(explanation.base_values, model.predict(x).mean(), atol=2.5)
    np.testing.assert_allclose(total(explanation), model.predict(x[:300]), rtol=1e-12)


def test_a_row_is_explained_alike_alone_in_any_order_of_columns_and_after_saving(additive):
    x, _, model = additive
    alone = pickle.loads(pickle.dumps(model)).explain(x.iloc[[7], ::-1])
    np.testing.assert_allclose(alone.values[0], model.explain(x[:50]).values[7], atol=1e-9)


def test_rows_beyond_the_range_and_no_rows_add_up(additive):
    x, _, model = additive
    far = x[:3].assign(a=[1e9, np.nan, -3], town=["new", None, "x"])
    np.testing.assert_allclose(total(model.explain(far)), model.predict(far), rtol=1e-12)
    assert model.explain(x[:0]).values.shape == (0, 6)


def log_odds(model, x):
    return np.diff(np.log(model.predict_proba(x)))[:, 0]


@pytest.mark.parametrize(
    ("estimator", "target", "before_link", "names"),
    [
        (Classifier(), lambda y: y > 4000, log_odds, []),
        (Classifier(loss="cross_entropy"), lambda y: y > 4000, log_odds, []),
        (Regressor(loss="gamma"), lambda y: y, lambda model, x: np.log(model.predict(x)), []),
        (Regressor(), lambda y: np.c_[y, -y], Regressor.predict, ["0", "1"]),
        (
            Regressor(quantiles=(0.1, 0.9)),
            lambda y: y,
            Regressor.predict_quantiles,
            ["quantile_0.1", "quantile_0.9"],
        ),
    ],
)
def test_they_add_up_to_the_prediction_before_its_link(estimator, target, before_link, names, penguins):
    x = penguins[0].dropna(subset="body_mass_g")
    x, y = x.drop(columns="body_mass_g"), target(x["body_mass_g"].to_numpy())
    explanation = estimator.set_params(**QUICK).fit(x, y).explain(x[:20])
    np.testing.assert_allclose(total(explanation), before_link(estimator, x[:20]), rtol=1e-9, atol=1e-9)
    assert explanation.output_names == names


def test_a_file_of_format_1_with_several_classes_and_a_date():
    record = json.loads((STORED / "classifier-1.json").read_text())
    explanation = thalweg.load(STORED / "classifier-1.thalweg").explain(record["inputs"])
    assert explanation.values.shape == (4, 4, 3)
    np.testing.assert_allclose(thalweg.losses.softmax(total(explanation)), record["outputs"], rtol=1e-4)


def test_a_remembered_row_moves_only_its_base():
    rng = np.random.default_rng(0)
    x, y = np.tile(rng.normal(size=(100, 3)), (3, 1)), np.tile(rng.normal(size=100), 3)
    model = Regressor(**QUICK).fit(x, y)
    known, near = model.explain(x[:9]), model.explain(x[:9] + 1e-3)
    np.testing.assert_allclose(total(known), y[:9], atol=0.1)
    np.testing.assert_allclose(known.values, near.values, atol=0.01)


@pytest.mark.parametrize(("columns", "most"), [(1, 1), (25, 150), (400, 600)])
def test_the_predictions_a_row_are_bounded_and_the_strong_columns_found(columns, most, monkeypatch):
    x = np.random.default_rng(0).normal(size=(1500, columns))
    model = Regressor(members=1, depth=0, epochs=12, random_state=0).fit(x, 10 * x[:, -1] + x.sum(axis=1))
    counts, raw = [], Model.raw

    def counting(self, encoded, n_jobs):
        counts[-1] += len(encoded.numbers)
        return raw(self, encoded, n_jobs)

    monkeypatch.setattr(Model, "raw", counting)
    for rows in (10, 40):
        counts.append(0)
        explanation = model.explain(x[:rows])
    assert (counts[1] - counts[0]) / 30 <= most
    np.testing.assert_allclose(total(explanation), model.predict(x[:40]), atol=1e-9)
    assert np.corrcoef(explanation.values[:, -1], x[:40, -1])[0, 1] > 0.95
    for column in range(0, columns, 20):  # The model is additive, so one column's effect can be read off.
        alone = np.where(np.arange(columns) == column, x[:40], 0)
        assert np.corrcoef(explanation.values[:, column], model.predict(alone))[0, 1] > 0.6


def test_shap_may_clear_the_names_of_a_copy_and_then_give_it_an_array(classifier, penguins):
    x, wrapped = penguins[0], copy.deepcopy(classifier)
    wrapped.feature_names_in_ = None
    assert wrapped.feature_names_in_ is None
    np.testing.assert_array_equal(wrapped.predict_proba(x.to_numpy()), classifier.predict_proba(x))
    assert wrapped.set_params(**QUICK).fit(*penguins).feature_names_in_.tolist() == list(x)


def test_images_are_refused():
    record = json.loads((STORED / "images-1.json").read_text())
    with pytest.raises(ValueError, match="reads images"):
        thalweg.load(STORED / "images-1.thalweg").explain(record["inputs"])
