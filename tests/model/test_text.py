import itertools
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import r2_score

import thalweg
from texts import reviews, vocabulary
from thalweg import Classifier, Regressor
from thalweg._model.encoding import bags, term_learner

QUICK = {"members": 2, "epochs": 12, "width": 32, "random_state": 0}


def frame(rows, seed, script="latin"):
    texts, mood = reviews(rows, seed, script)
    size = np.random.default_rng(seed + 100).normal(size=rows)
    return pd.DataFrame({"review": texts, "size": size, "idle": reviews(rows, seed + 50)[0]}), mood + size


def bag(text):
    found = bags.bags_of(np.array(["other words", text], object))
    return Counter(dict(zip(*(each[found.starts[1] :].tolist() for each in found[1:]), strict=True)))


def mix(key, counter):
    bits = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits = (bits ^ bits >> shift) * factor % 2**64
    return (bits ^ bits >> 31) >> 1


def key_of(text):
    return mix(key_of(text[:-1]), ord(text[-1])) if text else 0


def test_the_codes_are_as_the_manual_defines_them():
    words = [key_of(word) for word in ["très", "bon", ",", "très", "好", "吃"]]
    pairs = [mix(first, second >> 1) for first, second in itertools.pairwise(words)]
    runs = [" très ", " bon, ", " très好吃 "]
    groups = [run[at : at + size] for run in runs for size in (3, 4, 5) for at in range(len(run) - size + 1)]
    codes = [key % 2**21 for key in words + pairs] + [key_of(group) % 2**21 + 2**21 for group in groups]
    assert bag("Tre\u0300s  BON\uff0c\ntrès好吃") == Counter(codes)
    assert bag("") == bag(" \n") == Counter()


def test_a_long_text_keeps_its_last_words():
    assert bag("a " * 50_000 + "end")[key_of("end") % 2**21] == 1


@pytest.mark.parametrize("script", ["latin", "han"])
def test_text_is_learned_with_the_other_columns(script, tmp_path, monkeypatch):
    (x, y), (new, truth) = frame(1500, 0, script), frame(500, 1, script)
    model = Regressor(**QUICK, n_jobs=1).fit(x, y)
    assert model.columns_ == {"review": "text", "size": "number", "idle": "text"}
    assert model.score(new, truth) > 0.8
    assert abs(model.oof_score_ - model.score(new, truth)) < 0.08
    rises = model.permutation_importances(new, truth, repeats=1)
    assert rises["review"] > rises["size"] > 10 * abs(rises["idle"])

    model.save(tmp_path / "model")
    content, expected = (tmp_path / "model").read_bytes(), model.predict(new)
    assert not any(text[:9].encode() in content for text in x["review"][:50])
    assert np.array_equal(Regressor(**QUICK, n_jobs=2).fit(x, y).predict(new), expected)
    monkeypatch.setattr(bags, "_LENGTH_A_RUN", 1000)
    for copy in (thalweg.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict(new), expected)
    assert np.isfinite(model.predict([{"review": None, "size": 0, "idle": "🙂"}])).all()


@pytest.mark.parametrize("ties", ["none", "copies", "groups"])
def test_text_that_tells_nothing_scores_nothing(ties):
    """A linear model can learn every training text by heart."""
    rng, texts = np.random.default_rng(0), np.array(reviews(400, 0)[0])
    rows = np.arange(400) if ties == "none" else rng.integers(400, size=1200)
    x = pd.DataFrame({"review": texts[rows]})
    if ties == "groups":
        x["review"] += [f" {word}" for word in rng.choice(vocabulary("latin"), len(rows))]
    model = Regressor(**QUICK).fit(x, rng.normal(size=400)[rows], groups=rows if ties == "groups" else None)
    assert abs(model.oof_score_) < 0.08
    assert model.predict(pd.DataFrame({"review": reviews(200, 1)[0]})).std() < 0.4


def test_a_bare_list_of_texts_is_a_column():
    texts, mood = reviews(200, 0)
    model = Regressor(**QUICK).fit(texts, mood)
    assert model.columns_ == {"x0": "text"}
    assert np.array_equal(model.predict(pd.Series(texts)), model.predict([[text] for text in texts]))


def test_a_text_far_longer_than_any_in_training_gives_an_ordinary_answer():
    x = pd.DataFrame({"note": "", "size": np.sin(np.arange(200))})
    model = Regressor(**QUICK, column_kinds={"note": "text"}).fit(x, x["size"])
    assert np.array_equal(
        model.predict(x[:5].assign(note=reviews(5, 0, length=500)[0])), model.predict(x[:5])
    )


def test_rows_that_differ_only_in_text_are_no_copies():
    texts = reviews(300, 0)[0]
    rows = np.arange(300) % 40
    model = Regressor(**QUICK).fit(pd.DataFrame({"review": texts, "a": rows**2, "b": rows**3}), rows)
    assert model.split_.startswith("Rows are held out at random")


@pytest.mark.parametrize("way", ["time", "validation", "fast", "weights"])
def test_every_way_of_training_reads_the_text(way):
    (x, y), (new, truth) = frame(1500, 0), frame(500, 1)
    x, new = x.drop(columns="idle"), new.drop(columns="idle")
    given = {"X_val": new, "y_val": truth} if way == "validation" else {}
    if way == "time":
        x["date"], new["date"] = pd.date_range("2020-01-01", periods=1500), pd.Timestamp("2024-02-01")
    if way == "weights":
        x, y = pd.concat([x, frame(1500, 2)[0][list(x)]]), np.r_[y, -frame(1500, 2)[1]]
        given = {"sample_weight": np.repeat([1, 1e-3], 1500)}
    model = Regressor(**QUICK, effort="fast" if way == "fast" else "standard").fit(x, y, **given)
    assert ("forecast" in model.split_) == (way == "time")
    assert model.score(new, truth) > 0.75


@pytest.mark.parametrize("target", ["binary", "labels", "many classes", "gaps"])
def test_every_kind_of_target(target, monkeypatch):
    monkeypatch.setattr(term_learner, "_MOST_OUTPUTS", 12)
    (texts, mood), topic = reviews(2000, 0), np.arange(2000) * 7 % 20
    x = pd.DataFrame(
        {
            "review": [
                f"{text} topic {'abcdefghijklmnopqrst'[at] * 4}"
                for text, at in zip(texts, topic, strict=True)
            ]
        }
    )
    if target == "gaps":
        y = np.c_[mood, topic % 2].astype(float)
        model = Regressor(**QUICK).fit(
            x[:1500], np.where(np.arange(1500)[:, None] % 9 == [0, 1], np.nan, y[:1500])
        )
        assert r2_score(y[1500:], model.predict(x[1500:])) > 0.8
        return
    y = {"binary": mood > 0, "labels": np.c_[topic < 5, topic % 2] * 1, "many classes": topic}[target]
    model = Classifier(**QUICK).fit(x[:1500], y[:1500])
    assert model.score(x[1500:], y[1500:]) > 0.82
    assert model.model_.inputs.terms.outputs == {"binary": 1, "labels": 2, "many classes": 12}[target]


def test_the_linear_model_is_ridge_regression_where_no_residual_is_large(monkeypatch):
    monkeypatch.setitem(term_learner._EFFORTS, "standard", term_learner._Effort(2, 300))
    monkeypatch.setattr(term_learner, "_PENALTIES", np.ones(1))
    texts, y = reviews(60, 0)[0], np.random.default_rng(0).uniform(size=60)
    inputs = Regressor(**QUICK).fit(pd.DataFrame({"review": texts}), y).model_.inputs
    cells = np.array(texts, object)[:, None]
    matrix = term_learner._matrix_and_sizes(inputs.terms.vocabularies, cells)[0].toarray()
    gram = matrix @ matrix.T
    expected = (gram - term_learner._BIAS_VALUE**2) @ np.linalg.solve(
        gram + gram.diagonal().mean() * np.eye(60), term_learner._standardised(y)
    )
    np.testing.assert_allclose(inputs.terms.transform(cells)[:, 0], expected, atol=1e-4)


def wide(rows, seed, width=10**7):
    """Two dense columns that act together, and 300 rare ones at many scales that add up."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    places, effects, scales = (
        fixed.choice(width - 9, 300, False) + 9,
        fixed.normal(size=300),
        10.0 ** fixed.integers(-3, 4, 300),
    )
    picks, values, dense = (
        rng.integers(300, size=(rows, 5)),
        rng.normal(size=(rows, 5)),
        rng.normal(size=(rows, 2)),
    )
    entries = (
        np.c_[values * scales[picks], dense].ravel(),
        np.c_[places[picks], np.tile([3, 7], (rows, 1))].ravel(),
    )
    matrix = scipy.sparse.csr_matrix((*entries, np.arange(rows + 1) * 7), (rows, width))
    return matrix, (values * effects[picks]).sum(axis=1) + 2 * np.abs(dense).prod(axis=1)


def test_a_wide_sparse_matrix_stays_sparse(tmp_path):
    (x, y), (new, truth) = wide(3000, 1), wide(500, 2)
    before = x.copy()
    tracemalloc.start()
    model = Regressor(**QUICK).fit(x, y, X_val=new[:200].tocoo(), y_val=truth[:200])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**28
    assert np.array_equal(x.indices, before.indices)
    assert model.score(new, truth) > 0.85
    assert model.n_features_in_ == 10**7
    assert list(model.columns_) == ["x3", "x7", "x0 to x9999999"]
    model.save(tmp_path / "model")
    assert np.array_equal(thalweg.load(tmp_path / "model").predict(new), model.predict(new))
    with pytest.raises(ValueError, match=r"has 99 features, but .* expecting 10000000"):
        model.predict(new[:, :99])


@pytest.mark.parametrize("width", [20, 400])
def test_sparse_and_dense_rows_predict_alike(width):
    x = scipy.sparse.random_array((200, width), density=0.03, rng=0, format="csc")
    model = Classifier(**QUICK).fit(x, x.sum(axis=1) > x.sum() / 200)
    assert len(model.columns_) == 20 if width == 20 else "x0 to x399" in model.columns_
    assert np.array_equal(model.predict_proba(x), model.predict_proba(x.toarray()))
