"""Each optional part of a table model, with a check that the model has it."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse

from texts import reviews
from thalweg import Classifier, Regressor
from thalweg.export import hashed_inputs, to_onnx

pytestmark = pytest.mark.filterwarnings("ignore:In .* rows, column")
QUICK = {"members": 2, "epochs": 6, "width": 32, "random_state": 0, "n_jobs": 1}


def feeds_of(model, rows):
    feeds = hashed_inputs(model, rows)
    for column in model.model_.inputs.schema.used if isinstance(rows, pd.DataFrame) else ():
        cells = rows[column.name]
        if column.kind == "date":
            cells = (cells - pd.Timestamp(0)).dt.total_seconds()
        if column.kind != "text":
            feeds[column.name] = cells.to_numpy(column.onnx_type)
    return feeds


def check(model, rows):
    content, feeds = to_onnx(model), feeds_of(model, rows)
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    expected = model.predict_proba(rows) if isinstance(model, Classifier) else model.predict(rows)
    assert np.ptp(expected) > 0.1
    for some in (slice(None), slice(1), slice(0)):
        exported = session.run(None, {name: cells[some] for name, cells in feeds.items()})[-1]
        np.testing.assert_allclose(exported, expected[some], rtol=0, atol=1e-4, strict=True)


def names(codes):
    return [f"k{code}" for code in codes]


@pytest.mark.parametrize("classifies", [False, True])
def test_target_statistics_of_numbers_categories_and_pairs(classifies):
    effects = np.random.default_rng(0).normal(size=(3, 500))

    def rows(seed, more):
        amount, shop, a, b = (
            np.random.default_rng(seed).integers(np.array([150, 150, 14, 14]) + more, size=(3000, 4)).T
        )
        frame = pd.DataFrame(
            {
                "amount": np.where(amount == 3, np.nan, amount * 0.1),
                "shop": names(shop),
                "a": names(a),
                "b": names(b),
            }
        )
        return frame, (effects[0, amount] + effects[1, shop] + effects[2, a * 20 + b]) / 2

    x, y = rows(1, 0)
    model = (Classifier if classifies else Regressor)(**QUICK | {"members": 3}, split="random")
    keys = model.fit(x, np.digitize(y, [-0.4, 0.4]) if classifies else y).model_.inputs.statistics.keys
    assert {keys.factors[index].values is None for index in keys.singles} == {False, True}
    assert keys.pairs
    check(model, rows(2, 2)[0])


def test_the_trend_beyond_the_range():
    x = pd.DataFrame(np.random.default_rng(0).uniform(size=(400, 2)), columns=["a", "b"])
    model = Regressor(**QUICK).fit(x, np.c_[x.a + x.b, x.a - 2 * x.b])
    assert len(model.model_.trend.numbers) == 2
    check(model, (x * 6 - 3).mask(x > 0.9))


@pytest.mark.parametrize("columns", [["a", "b", "shop"], ["review"], ["a", "shop", "review", "title"]])
@pytest.mark.parametrize("classifies", [False, True])
def test_remembered_copies(columns, classifies):
    rng = np.random.default_rng(0)
    a, b, y = rng.normal(size=(3, 200))
    cells = {"a": np.where(a > 1, np.nan, a), "b": np.exp(9 * b), "shop": names(rng.integers(5, size=200))}
    x = pd.DataFrame(cells | {"review": reviews(200, 0, length=200)[0], "title": reviews(200, 1)[0]})[columns]
    rows = rng.integers(150, size=450)
    model = (Classifier if classifies else Regressor)(**QUICK).fit(
        x.iloc[rows], (y > 0 if classifies else y)[rows]
    )
    assert model.model_.recall
    altered = x.assign(**{columns[-1]: x[columns[-1]].to_numpy()[::-1]})
    check(model, pd.concat([x, altered]))


def test_new_groups():
    rng = np.random.default_rng(0)
    patient, dose = rng.integers(50, size=600), rng.normal(size=600)
    x = pd.DataFrame({"patient": names(patient), "dose": dose})
    model = Regressor(**QUICK, group_column="patient").fit(x, rng.normal(size=50)[patient] + dose / 2)
    assert model.model_.new_groups
    check(model, x.assign(patient=names(patient + 25)))


@pytest.mark.parametrize("alone", [False, True])
def test_a_time_split(alone):
    days, price = np.arange(1100), np.random.default_rng(0).normal(size=1100)
    x = pd.DataFrame({"date": pd.to_datetime(days + 18_000, unit="D")} | ({} if alone else {"price": price}))
    y = days / 500 + np.sin(days * 2 * np.pi / 365) + price / 4
    model = Regressor(**QUICK).fit(x[:900], y[:900])
    assert all(network.design.time for network in model.model_.networks)
    check(model, x)


def test_the_linear_member():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(160, 8)), columns=names(range(8)))
    y = x.to_numpy() @ rng.normal(size=8) / 3
    x = x.mask(x.abs() < 0.02).assign(shop=names(rng.integers(3, size=160)))
    model = Regressor(random_state=0, n_jobs=1).fit(x[:60], y[:60])
    assert any(network.design.is_line for network in model.model_.networks)
    check(model, x.assign(k0=x["k0"] * 9))


@pytest.mark.parametrize("script", ["latin", "han"])
def test_text(script):
    texts, mood = reviews(500, 0, script)
    x = pd.DataFrame({"review": texts, "size": np.sin(np.arange(500))})
    model = Classifier(**QUICK).fit(x[:400], np.sign(mood[:400]))
    x.loc[:3, "review"] = [None, "!", "never seen " * 99, texts[0] * 3]
    check(model, x)


@pytest.mark.parametrize("density", [0.02, 0.2])
def test_a_wide_sparse_matrix_with_copies(density):
    rng = np.random.default_rng(0)
    x = scipy.sparse.random_array((300, 400), density=density, rng=0, format="csr", data_sampler=rng.normal)
    rows = rng.integers(200, size=600)
    model = Regressor(**QUICK).fit(x[rows], rng.normal(size=200)[rows])
    assert model.model_.recall
    check(model, scipy.sparse.vstack([x, -x]))


def test_hashing_needs_a_fitted_model():
    with pytest.raises(TypeError, match="has been fitted"):
        hashed_inputs(Classifier(), [["a"]])
