"""One awkward table through memory, streaming, Dask and the command line."""

import numpy as np
import polars as pl
import pytest

import thalweg
from loopback import LOOPBACK
from thalweg.streaming import sample

ROWS = 6000
SETTINGS = {"members": 2, "width": 32, "epochs": 12, "random_state": 0}
OPTIONS = "--members 2 --width 32 --epochs 12 --weight w"


def awkward(seed):
    """Gaps in inputs and targets, uneven weights with zeros, fill values, and a class of three rows."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, ROWS))
    town = rng.integers(3, size=ROWS)
    truth = a + np.abs(b) + town
    value = np.where(rng.random(ROWS) < 0.02, -1e20, truth + 0.1 * rng.normal(size=ROWS))
    label = np.where(truth + 0.5 * rng.normal(size=ROWS) > 1.8, "high", "low").astype(object)
    weights = rng.choice([0, 1, 4], ROWS, p=[0.1, 0.6, 0.3])
    label[[5, 900, 4000]], weights[[5, 900, 4000]] = "rare", 1
    label[::97], value[::97], b[::50] = None, np.nan, np.nan
    columns = {"a": a, "b": b, "town": np.array(["Ayr", "Bath", "Cork"])[town], "w": weights}
    return pl.DataFrame(columns | {"value": value, "label": label.tolist()}).fill_nan(None), truth


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("target", ["value", "label"])
def test_every_front_gives_an_agreeing_model(target, run, client, folder, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 3000)
    frame = awkward(0)[0].select("a", "b", "town", "w", target)
    frame.write_parquet(path := folder / "data.parquet")
    new, truth = awkward(1)

    def estimator():
        return (
            thalweg.Regressor(loss="mae", **SETTINGS) if target == "value" else thalweg.Classifier(**SETTINGS)
        )

    def command(*more):
        run(
            f"train data.parquet --target {target} --out m {OPTIONS}",
            *more,
            *["--loss", "mae"] * (target == "value"),
        )
        return thalweg.load("m")

    def predictions(model):
        return model.predict(new) if target == "value" else model.predict_proba(new)

    answered = frame.drop_nulls(target)
    in_memory = estimator().fit(answered.drop("w", target), answered[target], answered["w"])
    streamed, on_cluster = (
        estimator().fit_files(path, target, weight="w", client=each) for each in (None, client)
    )
    np.testing.assert_array_equal(predictions(command()), predictions(in_memory))
    np.testing.assert_array_equal(predictions(command("--stream")), predictions(streamed))
    for model in (streamed, on_cluster):
        assert np.abs(predictions(model) - predictions(in_memory)).mean() < 0.06
        if target == "value":
            assert np.median(np.abs(model.predict(new) - truth)) < 0.06
        else:
            assert model.classes_.tolist() == ["high", "low", "rare"]
