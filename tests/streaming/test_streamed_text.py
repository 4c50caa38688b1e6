import numpy as np
import polars as pl
import pytest

from loopback import LOOPBACK
from texts import reviews
from thalweg import Regressor

QUICK = {"members": 1, "width": 32, "epochs": 6, "random_state": 0}


def written(texts, y):
    frame = pl.DataFrame({"review": texts, "y": y})
    frame.write_csv("data.csv")
    return "data.csv"


def check(model):
    texts, mood = reviews(500, 1)
    assert model.columns_ == {"review": "text"}
    assert model.score(pl.DataFrame({"review": texts}), mood) > max(0.7, model.oof_score_ - 0.1)


def test_text_streams_from_files():
    check(Regressor(**QUICK).fit_files(written(*reviews(4000, 0)), "y"))


def test_text_streams_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        check(Regressor(**QUICK).fit_files(written(*reviews(4000, 0)), "y", client=client))


def test_a_streamed_row_gets_no_feature_from_its_copy_in_the_sample():
    rng = np.random.default_rng(0)
    rows = rng.integers(800, size=3000)
    path = written(np.array(reviews(800, 0)[0])[rows], rng.normal(size=800)[rows])
    model = Regressor(**QUICK).fit_files(path, "y")
    assert model.split_.startswith("Copies")
    assert model.histories_[0].loss[-1] > 0.8 * model.histories_[0].loss[0]
    assert model.predict(pl.DataFrame({"review": reviews(200, 1)[0]})).std() < 0.3
