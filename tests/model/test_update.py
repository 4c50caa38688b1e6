"""Going on with new rows, and teaching one small network."""

import copy
import json
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import thalweg
from thalweg import Classifier, Regressor
from thalweg._model.updating.new_levels import with_new_levels
from thalweg._model.updating.update import Update
from thalweg.tables import as_table

STORED = Path(__file__).parents[1] / "stored"
QUICK = {"members": 2, "epochs": 16, "width": 32, "random_state": 0, "warm_start": True}
MANY_TOWNS = "abcdefghijklmnop"


def world(rows, seed=1, shift=0, towns="abcd", span=(-2, 2), noise=0.3):
    rng = np.random.default_rng(seed)
    a, (b, c), town = rng.uniform(*span, rows), rng.normal(size=(2, rows)), rng.choice(list(towns), rows)
    y = np.sin(2 * a) + b * c / 2 + [ord(each) % 5 - 2 for each in town] + shift * b
    return pd.DataFrame({"a": a, "b": b, "c": c, "town": town}), y + rng.normal(0, noise, rows)


def error(model, **which):
    x, truth = world(1000, 9, noise=0, **which)
    return np.sqrt(np.mean((model.predict(x) - truth) ** 2))


@pytest.fixture(scope="module")
def fitted():
    return Regressor(members=3, random_state=0, warm_start=True).fit(*world(3000, 0))


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def test_a_hundred_odd_rows_do_not_make_it_forget(model, fitted):
    model.fit(*world(100, shift=3, towns="ab"))
    assert error(model) < 0.25 < 1 < error(Regressor(**QUICK).fit(*world(100, shift=3, towns="ab")))
    assert "went on from 3,000 rows with 100 new ones" in model.split_
    assert model.oof_scores_["rmse"] > 2
    assert sum(map(len, model.histories_)) < sum(map(len, fitted.histories_)) / 3


def test_a_shifted_world_is_learned_where_it_is_seen_and_the_rest_is_kept(model):
    model.fit(*world(1500, shift=2, towns="ab"))
    assert error(model, shift=2, towns="ab") < 0.25
    assert error(model, towns="cd") < 0.13
    assert "follows the new" in model.split_
    assert model.oof_scores_["rmse"] == pytest.approx(0.35, abs=0.08)
    assert model.oof_prediction_.shape == model.oof_rows_.shape


def test_more_of_the_same_world_does_not_replace_the_earlier_rows(model, fitted):
    model.fit(*world(1000))
    assert "follows" not in model.split_
    assert error(model) < error(fitted) * 1.05


@pytest.mark.parametrize("towns", ["ah", MANY_TOWNS])
def test_new_levels_are_learned_saved_and_exported(towns, model, fitted, tmp_path):
    model.fit(*world(300, towns=towns)).save(tmp_path / "model")
    loaded = thalweg.load(tmp_path / "model")
    assert error(loaded, towns=towns) < 0.25 < 1 < error(fitted, towns=towns)
    assert error(loaded) < 0.12
    assert_onnx_agrees(loaded, world(50, towns=towns + "z")[0])


def assert_onnx_agrees(model, x):
    from thalweg.export import to_onnx

    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(model))
    found = session.run(None, {each.name: x[each.name].to_numpy() for each in session.get_inputs()})
    np.testing.assert_allclose(found[0].ravel(), model.predict(x), atol=1e-4)


@pytest.mark.parametrize(("before", "after"), [("abc", "ade"), ("abc", MANY_TOWNS), (MANY_TOWNS, "axyz")])
@pytest.mark.parametrize("columns", [["town"], ["a", "town", "b", "shop"]], ids=len)
def test_making_room_for_levels_changes_no_prediction(before, after, columns):
    def rows(towns):
        x, y = world(150, towns=towns)
        return x.assign(shop=[f"S{row % 20}" for row in range(150)])[columns], y

    old = Regressor(random_state=0).fit(*rows(before)).model_
    grown, gained = with_new_levels(old, as_table(rows(after)[0]))
    assert gained == {"town": len(set(after) - set(before))}
    x = rows(before + after)[0]
    np.testing.assert_allclose(grown.predict(x), old.predict(x), atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (Classifier(), lambda y: y > 0),
        (Classifier(class_weight="balanced"), lambda y: np.digitize(y, [-1, 1])),
        (Classifier(), lambda y: np.c_[y > 0, y > 1]),
        (Regressor(loss="poisson"), lambda y: np.exp(y / 2).round()),
        (Regressor(loss="mae"), lambda y: np.c_[y, np.where(y > 1, np.nan, -y)]),
        (Regressor(loss="gaussian"), lambda y: y),
        (Regressor(quantiles=(0.1, 0.5, 0.9)), lambda y: y),
    ],
)
def test_each_task_learns_a_new_level_and_keeps_the_old(estimator, target):
    def predictions():
        return estimator.model_.predict(x[:200])

    (x, y), (new, new_y) = world(1000, 0), world(200, towns="ah")
    estimator.set_params(**QUICK).fit(x, target(y))
    before = predictions()
    held, held_y = world(300, 2, towns="ah")
    estimator.fit(new, target(new_y), X_val=held, y_val=target(held_y))
    assert "validation rows" in estimator.split_
    assert estimator.oof_score_ > 0.7
    assert np.abs(predictions() - before).mean() < 0.15 * before.std()


@pytest.mark.filterwarnings("ignore::thalweg.DataWarning")
@pytest.mark.parametrize("kind", ["classifier", "regressor", "images"])
def test_a_file_of_format_1_goes_on_and_is_compacted(kind, tmp_path):
    record, model = (
        json.loads((STORED / f"{kind}-1.json").read_text()),
        thalweg.load(STORED / f"{kind}-1.thalweg"),
    )
    x = record["inputs"] * 10
    small = model.compact(x)
    np.testing.assert_allclose(
        getattr(small, record["method"])(record["inputs"]), record["outputs"], atol=0.05
    )
    y = np.roll(model.predict(x), 1)
    before = model.score(x, y), model.model_.training_rows
    model.set_params(warm_start=True, random_state=0).fit(x, y).save(tmp_path / "model")
    assert thalweg.load(tmp_path / "model").score(x, y) >= before[0]
    assert f"from {before[1]:,} rows" in model.split_
    assert not np.allclose(getattr(model, record["method"])(record["inputs"]), record["outputs"], atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": 8}, "cannot change its width"),
        ({"loss": "mae"}, "cannot change its loss"),
        ({"monotonic_cst": {"a": 1}}, "cannot change its monotone constraints"),
        ({"warm_start": "yes"}, "must be True or False"),
    ],
)
def test_a_change_that_needs_a_new_model_is_named(change, message, model):
    with pytest.raises(ValueError, match=message):
        model.set_params(**change).fit(*world(50))


def test_a_new_class_is_named(classifier, penguins):
    with pytest.raises(ValueError, match=r"'Emperor' is not one of the classes.*cannot gain a class"):
        copy.deepcopy(classifier).set_params(warm_start=True).fit(penguins[0][:2], ["Adelie", "Emperor"])


def test_a_failure_leaves_the_old_model_whole(model, fitted, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Update, "finish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*world(600, shift=2, towns="ah"))
    assert (error(model, towns="ah"), model.columns_) == (error(fitted, towns="ah"), fitted.columns_)


def test_a_compact_model_is_one_small_network_of_like_error(model, tmp_path):
    x = world(3000, 0)[0]
    model.compact(x).save(tmp_path / "model")
    small, (test, y) = thalweg.load(tmp_path / "model"), world(2000, 5)
    [network] = small.model_.networks
    assert network.architecture.sizes[1:] == (64, 64, 1)
    assert len(model.model_.networks) == 3
    assert np.std(small.predict(test) - y) < 1.02 * np.std(model.predict(test) - y)
    assert small.oof_scores_ == model.oof_scores_
    assert "scores are those of the ensemble" in small.split_
    assert_onnx_agrees(small, test[:50])


def test_a_compact_model_keeps_no_curve_for_an_idle_column():
    x = np.random.default_rng(0).normal(size=(1000, 6))
    small = Regressor(members=2, random_state=0).fit(x, np.abs(x[:, 2])).compact(x)
    assert small.model_.inputs.features.curved.tolist() == [2]


def test_progress_is_shown_only_if_asked(capsys):
    model = Regressor(**QUICK).fit(*world(100))
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(*world(100))
    assert "100% 2 networks trained" in capsys.readouterr().err


def test_a_notebook_gets_one_bar_that_is_updated(monkeypatch, capsys):
    shown = []

    def display(bundle, raw, display_id):
        return types.SimpleNamespace(update=lambda bundle, raw: shown.append(bundle["text/html"]))

    shell = types.SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    Regressor(verbose=True, **QUICK).fit(*world(100))
    assert shown[-1].startswith('<progress value="1.000"></progress> 100% 2 networks trained')
    assert capsys.readouterr() == ("", "")


def with_text(rows, seed):
    rng = np.random.default_rng(seed)
    words = rng.choice(["good", "bad", *(f"word{letter}" for letter in "abcdefgh")], (rows, 8))
    x = pd.DataFrame({"a": rng.normal(size=rows), "review": list(map(" ".join, words))})
    return x, x["a"] + (words == "good").sum(axis=1) - (words == "bad").sum(axis=1)


def sparse(rows, seed):
    x = scipy.sparse.random_array((rows, 300), density=0.03, rng=seed).tocsr()
    return x, x[:, :60].sum(axis=1)


def in_time(rows, seed):
    x, y = world(rows, seed)
    days = 1000 * seed + np.arange(rows)
    return x.assign(day=pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D")), y + days / 500


def in_groups(rows, seed):
    (x, y), patients = world(rows, seed), np.arange(rows) // 20 + 20 * seed
    return x.assign(patient_id=[f"P{each}" for each in patients]), y + np.sin(patients)


@pytest.mark.parametrize("rows", [with_text, sparse, in_time, in_groups])
def test_other_kinds_of_table_go_on_are_compacted_and_are_explained(rows):
    model = Regressor(**QUICK).fit(*rows(1000, 0)).fit(*rows(600, 1))
    x, y = rows(600, 1)
    assert model.score(x, y) > 0.75
    small = model.compact(x)
    assert small.score(x, y) > model.score(x, y) - 0.03
    for each in (model, small):
        explanation = each.explain(x[:20])
        np.testing.assert_allclose(
            explanation.base_values + explanation.values.sum(axis=1), each.predict(x[:20])
        )
        assert explanation.values[:, -1].std() > 0.1 or rows in (in_time, in_groups)


def test_a_table_with_no_usable_column_goes_on_is_compacted_and_is_explained():
    x, y = np.ones((40, 2)), np.arange(40.0)
    model = Regressor(**QUICK).fit(x, y).fit(x[:2], [19, 20]).compact(x)
    explanation = model.explain(x[:2])
    assert not explanation.values.any()
    np.testing.assert_allclose(explanation.base_values, 19.5, atol=2)
