"""Extreme shapes, scaled down. `python -m benchmarks limits` runs them at full size."""

import tracemalloc

import numpy as np
import polars as pl
import pytest

import thalweg
from thalweg import Classifier
from thalweg._model.backend import Backend
from thalweg._model.dataset import Dataset
from thalweg._model.members.recipe import choose_recipe
from thalweg._model.problem import prepare
from thalweg._settings import Settings
from thalweg.cli.predict import predict
from thalweg.cli.write import write_frames
from thalweg.tables import ReadOptions, as_table

QUICK = {"members": 1, "epochs": 1, "width": 8, "n_jobs": 1, "random_state": 0}


def peak_of(job):
    """In bytes of arrays and Python's objects."""
    job()  # Compiling takes memory of its own, and is slow when traced.
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def default_recipe(rows, columns, classes):
    x, y = np.random.default_rng(0).normal(size=(rows, columns)), np.arange(rows) % classes
    problem = prepare(Backend(Dataset(as_table(x), y)), Settings(), 0, True)
    return choose_recipe(problem.settings, problem.task, problem.size, problem.inputs, False)


@pytest.mark.parametrize(("shape", "most_designs"), [((20_000, 4, 10_000), 1), ((20, 5000, 2), 2)])
def test_the_largest_networks_are_tried_in_few_designs_and_never_lengthened(shape, most_designs):
    recipe = default_recipe(*shape)
    networks = [design for design in recipe.designs if not design.is_line]
    assert len(networks) <= most_designs
    assert recipe.longest < 3 * networks[0].epochs


def test_a_thousand_classes_or_columns_keep_every_design():
    usual = default_recipe(2000, 4, 21)
    for recipe in (default_recipe(2000, 4, 1000), default_recipe(2000, 1000, 21)):
        assert [design.hidden for design in recipe.designs] == [design.hidden for design in usual.designs]


def test_training_holds_no_output_for_every_row_and_class(rng):
    rows, classes = 20_000, 5000
    x, y = rng.normal(size=(rows, 2)), np.arange(rows) % classes
    assert peak_of(lambda: Classifier(**QUICK).fit(x, y)) < 4 * rows * classes / 2


@pytest.fixture(scope="module")
def of_many_classes(tmp_path_factory):
    path, x = tmp_path_factory.mktemp("model") / "model", np.random.default_rng(0).normal(size=2000)
    Classifier(**QUICK).fit(pl.DataFrame({"x": x}), np.arange(2000) % 1000).save(path)
    return path


def test_predicting_a_thousand_classes_is_flat_in_rows(of_many_classes, rng):
    model, x = thalweg.load(of_many_classes).set_params(n_jobs=1), rng.normal(size=(25_000, 1))
    assert peak_of(lambda: model.predict(x)) < 1.2 * peak_of(lambda: model.predict(x[:5000]))


def test_so_is_the_command(of_many_classes, rng, tmp_path, monkeypatch):
    def peak(rows):
        pl.DataFrame({"x": rng.normal(size=rows)}).write_csv(data := tmp_path / "rows.csv")
        options = {"keep": [], "drop": [], "threshold": None, "explain": False, "threads": 1}
        out = str(tmp_path / "out.csv")
        return peak_of(lambda: predict(str(of_many_classes), str(data), ReadOptions(), out=out, **options))

    monkeypatch.setitem(predict.__globals__, "_OUTPUTS_AT_ONCE", 2**19)
    assert peak(1600) < 1.2 * peak(1100)


def test_a_wide_parquet_file_is_written_in_bounded_row_groups(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    write_frames(str(path := tmp_path / "out.parquet"), [pl.DataFrame(np.zeros((20_000, 100), np.int8))] * 5)
    metadata = parquet.read_metadata(path)
    assert metadata.num_rows == 100_000
    assert metadata.row_group(0).num_rows < 50_000


def test_one_long_label_is_not_paid_for_in_every_row(rng, tmp_path):
    def train_and_predict(first):
        y = pl.Series(["b", "c"] * 10_000).scatter([0, 1], first)
        Classifier(**QUICK).fit(x, y).save(tmp_path / "model")
        assert len(thalweg.load(tmp_path / "model").predict(x)) == len(x)

    x = rng.normal(size=(20_000, 2))
    assert peak_of(lambda: train_and_predict("a" * 2000)) < 1.5 * peak_of(lambda: train_and_predict("a"))


def test_long_texts_that_repeat_stay_out_of_the_model_file(rng, tmp_path):
    words = np.array(
        [f"word{chr(97 + first)}{chr(97 + second)}" for first in range(9) for second in range(9)]
    )
    texts = [" ".join(rng.choice(words, 570)) for _ in range(600)]
    x = pl.DataFrame({"text": texts + texts[:30], "a": rng.normal(size=630)})
    Classifier(**QUICK).fit(x, x["a"] > 0).save(path := tmp_path / "model")
    assert path.stat().st_size < sum(map(len, texts)) / 10
    assert len(thalweg.load(path).predict(x)) == len(x)


def test_many_thin_classes_are_not_calibrated_by_heart(rng):
    centres, y = rng.normal(size=(1000, 4)), np.arange(2000) % 1000
    x, new = centres[y] + 0.02 * rng.normal(size=(2, 2000, 4))
    model = Classifier(members=5, epochs=4, random_state=0).fit(x, y)
    assert model.oof_scores_["cross_entropy"] < np.log(1000)
    assert -np.log(model.predict_proba(new)[np.arange(2000), y]).mean() < np.log(1000)
