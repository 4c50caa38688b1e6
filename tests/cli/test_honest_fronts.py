"""Folds follow the data in the command line too: in memory, streamed and on a cluster."""

import re

import numpy as np
import pandas as pd
import pytest

from dependent_rows import drifting, noise_five_times, visits
from loopback import LOOPBACK
from thalweg.streaming import sample

TRAIN = "train data.csv --target y --members 2 --width 48 --out m --json"


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["memory", "streamed", "cluster"])
def front(request, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 2000)
    if request.param == "cluster":
        return f"--scheduler {request.getfixturevalue('scheduler')}"
    return "--stream" if request.param == "streamed" else ""


def test_copies(run, front):
    x, y = noise_five_times(800)
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
    facts = run(f"{TRAIN} {front}").json
    assert "Copies of a row" in facts["split"]
    assert facts["held_out"]["accuracy"] < 0.62


def test_time(run, front):
    x, y = drifting(9000)
    x.assign(y=y > 0)[:6000].to_csv("data.csv", index=False)
    x.assign(y=y > 0)[6000:].to_csv("later.csv", index=False)
    facts = run(f"{TRAIN} --epochs 8 {front}").json
    assert "later by 'day'" in facts["split"]
    assert facts["held_out"]["roc_auc"] < 0.88  # Random folds, which know each day's level, give 0.95.
    assert run("evaluate m later.csv --json").json["roc_auc"] > 0.8


def test_groups(run, front):
    for name, (x, y) in {"data.csv": visits(400, "P{}"), "new.csv": visits(400, "P{}", first=400)}.items():
        x.assign(y=y).to_csv(name, index=False)
    facts = run(f"{TRAIN} {front}").json
    assert "new values of 'patient_id'" in facts["split"]
    assert facts["held_out"]["roc_auc"] < 0.9
    assert run("evaluate m new.csv --json").json["cross_entropy"] < 0.66


def test_the_options_say_it_outright(run):
    x, y = drifting(2000)
    x.assign(y=y, site=np.arange(2000) % 9).sample(frac=1, random_state=0).to_csv("data.csv", index=False)
    for option, words in {
        "--time day": "later by 'day'",
        "--group site": "new values of 'site'",
        "--split random": "at random",
    }.items():
        assert words in run(f"{TRAIN} --epochs 2 {option}").json["split"]
    assert "at random" in run("inspect m").out


def test_notices_name_the_column(run, penguins):
    penguins.with_columns(penguins["bill_length_mm"] / 10).write_csv("cm.csv")
    for command in ("predict", "evaluate"):
        assert run(f"{command} species.thalweg cm.csv").err.count("'bill_length_mm' is far outside") == 1
        assert "column" not in run(f"{command} species.thalweg penguins.csv").err
    penguins.with_columns(tag=penguins["species"].str.head(3)).write_csv("leak.csv")
    assert "'tag' alone gives the target" in run("train leak.csv --target species --members 1 --epochs 1").err


def test_the_progress_never_shows_a_rising_loss(run, monkeypatch):
    monkeypatch.setattr("thalweg._model.members.scheduler._SECONDS_BETWEEN_REPORTS", 0.001)
    monkeypatch.setattr("thalweg._model.members.progress._SECONDS_BETWEEN_LINES", 0)
    shown = [
        float(loss) for loss in re.findall(r"loss (\d\.\d+)", run("train penguins.csv --target species").err)
    ]
    assert len(set(shown)) > 1
    assert shown == sorted(shown, reverse=True)
