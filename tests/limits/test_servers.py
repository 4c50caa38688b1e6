"""Estimators inside a server: after a fork, and on one thread."""

import os
import threading

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from thalweg import Regressor
from thalweg._model.members import candidates

FORKING_SERVER = """
    import faulthandler, os, sys, numpy as np, pandas as pd, polars as pl, thalweg

    rng, rows = np.random.default_rng(0), 300
    words = ["good", "bad", "late", "fine", "slow", "kind", "cheap", "loud", "warm", "plain"]
    frame = pd.DataFrame({
        "size": rng.normal(size=rows),
        "town": rng.choice(["Bern", "Chur", None], rows),
        "stamp": pd.to_datetime(rng.integers(2000, size=rows), unit="D"),
        "day": [f"{day}/03/2024" for day in rng.integers(1, 29, rows)],
        "review": [" ".join(rng.choice(words, 12)) for _ in range(rows)],
    })
    y = np.where(frame["size"] > 0, "up", "down")
    settings = {"members": 1, "epochs": 2, "random_state": 0}
    forms = [
        lambda: frame.copy(),
        lambda: pl.DataFrame(frame.to_dict("list"), strict=False, nan_to_null=True),
        lambda: frame.to_numpy(),
        lambda: frame[["size"]].to_numpy(),
    ]
    frame["town"] = frame["town"].astype(object).where(frame["town"].notna(), None)
    served = []
    for form in forms:
        thalweg.Classifier(**settings).fit(form(), y).save("model")
        model = thalweg.load("model")
        served.append((form(), model, model.predict_proba(form())))
    kinds = {column.kind for column in served[1][1].model_.inputs.schema.columns}
    assert kinds == {"number", "category", "date", "text"}, kinds
    pl.DataFrame({"a": rng.random(10**5)}).sort("a")  # Polars has now started its threads.

    if not (child := os.fork()):
        faulthandler.dump_traceback_later(60, exit=True, file=sys.stdout)
        for x, model, wanted in served:
            np.testing.assert_allclose(model.predict_proba(x[:65]), wanted[:65], atol=1e-6)
            np.testing.assert_array_equal(model.predict_proba(x), wanted)
            np.testing.assert_array_equal(thalweg.load("model").classes_, model.classes_)
            np.testing.assert_array_equal(thalweg.Classifier(**settings).fit(x, y).predict_proba(x), wanted)
            assert len(model.explain(x[:2]).values) == 2
        os._exit(7)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_predicts_and_fits_as_its_parent_did(python):
    assert python(FORKING_SERVER) == "7"


def test_one_job_starts_no_thread(rng, monkeypatch):
    x = pd.DataFrame({"a": rng.normal(size=30_000), "town": rng.choice(["Bern", "Chur"], 30_000)})
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: started.append(thread) or start(thread))
    model = Regressor(members=2, epochs=1, width=8, n_jobs=1).fit(x, x["a"])
    model.predict(x)
    model.explain(x[:50])
    assert started == []


def test_the_linear_member_keeps_blas_to_one_thread(rng, monkeypatch):
    def watched(*arguments):
        counts.extend(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")
        return fit_lines(*arguments)

    counts, fit_lines, x = [], candidates.fit_lines, rng.normal(size=(40, 3))
    monkeypatch.setattr(candidates, "fit_lines", watched)
    with threadpool_limits(2, "blas"):
        Regressor(n_jobs=1, random_state=0).fit(x, x[:, 0] + np.sin(x[:, 1]))
    assert max(counts, default=1) == 1
    assert counts or not any(each["user_api"] == "blas" for each in threadpool_info())
