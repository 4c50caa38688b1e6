import os
import socket
import sys
import threading
import time

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.model_selection import GridSearchCV

import thalweg
from loopback import LOOPBACK
from sorted_rows import cross_entropy, sorted_by_label
from thalweg import FNN, Classifier, Regressor
from thalweg._model.ensemble import Ensemble

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")

from thalweg.distributed import connect, connection, predict, rounds  # noqa: E402
from thalweg.distributed.cluster import OnCluster  # noqa: E402

QUICK = {"members": 1, "width": 32, "epochs": 6, "random_state": 0}
FRAME = sorted_by_label(30_000)


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        connect(cluster.scheduler_address) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A file for each label."""
    folder = tmp_path_factory.mktemp("data")
    for (label,), part in FRAME.group_by("label"):
        part.write_parquet(folder / f"{label}.parquet")
    return folder


@pytest.fixture(scope="module")
def alone(folder):
    return Classifier(**QUICK).fit_files(folder, "label")


@pytest.fixture
def short_lanes(monkeypatch):
    monkeypatch.setattr(rounds, "LEAST_STEPS_A_LANE", 100)


@pytest.fixture
def lanes(monkeypatch):
    """How many states each round averaged."""
    counts, average = [], rounds._average

    def counted(state, others, rows):
        counts.append(len(others))
        average(state, others, rows)

    monkeypatch.setattr(rounds, "_average", counted)
    return counts


def test_one_model_on_two_workers_is_as_good_as_on_one_machine(client, folder, alone, lanes, short_lanes):
    model = Classifier(**QUICK).fit_files(folder, "label", client=client)
    assert set(lanes) == {2}
    assert model.histories_[0].stopped == "epochs"
    assert cross_entropy(model) < 1.03 * cross_entropy(alone)


def test_averaged_lanes_keep_a_constraint_against_the_data(client, tmp_path, lanes, short_lanes):
    a = np.random.default_rng(0).uniform(-3, 3, 20_000)
    pd.DataFrame({"a": a, "y": a + np.sin(3 * a)}).to_parquet(tmp_path / "rows.parquet")
    model = Regressor(monotonic_cst={"a": 1}, **QUICK).fit_files(tmp_path, "y", client=client)
    assert set(lanes) == {2}
    assert np.diff(model.predict(np.linspace(-3, 3, 200)[:, None])).min() > -1e-5
    assert model.oof_score_ > 0.85


def test_a_short_fit_is_not_divided(client, folder, lanes):
    Classifier(**QUICK).fit_files(folder, "label", client=client)
    assert set(lanes) == {1}


def test_members_spread_over_workers(client, folder, alone, lanes, short_lanes):
    model = Classifier(**QUICK | {"members": 2}).fit_files(folder, "label", client=client)
    assert set(lanes) == {1}
    assert len(model.histories_) == 2
    assert cross_entropy(model) < 1.03 * cross_entropy(alone)


def test_predictions_come_by_partition_in_order(client, folder, alone):
    parts = client.gather(predict(client, alone, folder, "predict_proba"))
    assert len(parts) >= 3
    np.testing.assert_allclose(np.concatenate(parts), alone.predict_proba(FRAME), atol=1e-5)


def test_frames_that_the_workers_hold(client, alone):
    pieces = [FRAME[:10_000], FRAME[:0], FRAME[10_000:]]
    delayed = [dask.delayed(pd.DataFrame)(piece.to_dict(as_series=False)) for piece in pieces]
    model = Classifier(**QUICK).fit_files(delayed, "label", client=client)
    assert cross_entropy(model) < 1.03 * cross_entropy(alone)
    first, empty, last = client.gather(predict(client, alone, client.scatter(pieces)))
    assert empty is None
    assert np.concatenate([first, last]).tolist() == alone.predict(FRAME).tolist()


def test_faults_in_frames_name_their_partition(client):
    with pytest.raises(ValueError, match="disagree: only partition 0 has 'b'"):
        Classifier().fit_files(client.scatter([FRAME[:50], FRAME[:50].drop("b")]), "label", client=client)
    with pytest.raises(ValueError, match="Give a data frame to `fit`"):
        Classifier().fit_files(FRAME, "label", client=client)


def test_a_plain_fit_on_a_worker_keeps_to_its_share_of_threads(client):
    def helpers():
        names, x = [], np.ones((512, 128))
        FNN([128, 256, 1]).fit(
            x, x[:, 0], epochs=1, batch_size=256, callback=lambda _: names.extend(threading.enumerate())
        )
        return [thread.name for thread in names if thread.name.startswith("thalweg")]

    assert client.submit(helpers).result() == []


def test_a_search_through_joblib_agrees_with_one_here(client):
    x, y = FRAME.drop("label").to_numpy()[::20], FRAME["label"].to_numpy()[::20]
    search = GridSearchCV(Classifier(**QUICK), {"depth": [0, 2]}, cv=2)
    here = search.fit(x, y).cv_results_["mean_test_score"]
    with client.as_current(), joblib.parallel_config("dask", client=client):
        there = search.set_params(n_jobs=2).fit(x, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(there, here, atol=0.01)


def test_faults_in_the_files_reach_the_caller(client, tmp_path):
    FRAME.head(50).write_csv(tmp_path / "first.csv")
    FRAME.head(50).drop("b").write_csv(tmp_path / "second.csv")
    with pytest.raises(ValueError, match=r"disagree: only .*first.csv has 'b'"):
        Classifier().fit_files(tmp_path, "label", client=client)
    with pytest.raises(FileNotFoundError, match="every worker must see"):
        Classifier().fit_files(tmp_path / "absent.csv", "label", client=client)


def test_an_unreachable_scheduler_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # Held but not listening, so nothing else can take the port.
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with (
            pytest.raises(ConnectionError, match=f"No Dask scheduler answers at {address}"),
            connect(address, 0.3),
        ):
            pass


def test_a_killed_worker_changes_nothing(client, folder, short_lanes, monkeypatch):
    whole = Classifier(**QUICK).fit_files(folder, "label", client=client)
    average, rounds_done, before = rounds._average, [], set(client.nthreads())

    def kill_in_the_third_round(*arguments):
        rounds_done.append(average(*arguments))
        if len(rounds_done) == 3:
            psutil.Process(min(client.run(os.getpid).values())).kill()

    monkeypatch.setattr(rounds, "_average", kill_in_the_third_round)
    model = Classifier(**QUICK).fit_files(folder, "label", client=client)
    assert before - set(client.nthreads())
    assert np.array_equal(model.predict_proba(FRAME), whole.predict_proba(FRAME))
    client.wait_for_workers(2)


@pytest.mark.parametrize("lost_in_round", [1, 12])
def test_a_lost_scheduler_leaves_the_best_model_or_a_clear_error(lost_in_round, folder, monkeypatch):
    submit, rounds_begun, model = rounds._Lane, [], Classifier(**QUICK | {"epochs": 1000})

    def lose_the_scheduler(*arguments):
        rounds_begun.append(None)
        if len(rounds_begun) == lost_in_round:
            cluster.close()
        return submit(*arguments)

    monkeypatch.setattr(rounds, "_Lane", lose_the_scheduler)
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        connect(cluster.scheduler_address, timeout=2) as client,
    ):
        if lost_in_round == 1:
            with pytest.raises(ConnectionError, match="before there was a model to keep"):
                model.fit_files(folder, "label", client=client)
            return
        with pytest.warns(RuntimeWarning, match="cut short.*best model so far is kept"):
            model.fit_files(folder, "label", client=client)
    assert model.oof_scores_["cross_entropy"] < 0.9 * model.model_.baseline_scores["cross_entropy"]


def test_an_interrupt_is_heard_while_a_round_cannot_end(client, folder, monkeypatch):
    def interrupt(status):
        if waited:
            raise KeyboardInterrupt

    def stuck(client, futures, is_patient):
        while len(waited) < 500:
            yield waited.append(time.sleep(0.01))

    waited, run = [], Ensemble.run
    monkeypatch.setattr(rounds, "waits", stuck)
    monkeypatch.setattr(Ensemble, "run", lambda self, report: run(self, interrupt))
    with pytest.raises(KeyboardInterrupt):
        Classifier(**QUICK).fit_files(folder, "label", client=client)
    assert len(waited) < 500


@pytest.fixture
def lose_the_worker(monkeypatch):
    """A client, whose only worker leaves for good at that call of a function."""
    in_this_process = {"processes": False, "protocol": "tcp://", **LOOPBACK}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **in_this_process) as cluster,
        connect(cluster.scheduler_address) as client,
    ):

        def arrange(owner, name, call):
            function, calls = getattr(owner, name), []

            def leaving(*arguments):
                calls.append(None)
                if len(calls) == call:
                    cluster.scale(0)
                    cluster.sync(cluster._correct_state)
                return function(*arguments)

            monkeypatch.setattr(owner, name, leaving)
            return client

        yield arrange


def test_with_no_worker_left_the_time_limit_keeps_the_best_model(lose_the_worker, folder, alone):
    client = lose_the_worker(rounds, "_Lane", 4)
    model = Classifier(**QUICK, time_limit=3).fit_files(folder, "label", client=client)
    assert model.histories_[0].stopped == "time_limit"
    assert model.oof_scores_["cross_entropy"] < 0.9 * model.model_.baseline_scores["cross_entropy"]


def test_with_no_worker_from_the_first_step_the_time_limit_is_a_clear_error(lose_the_worker, folder):
    client = lose_the_worker(rounds, "_Lane", 1)
    with pytest.raises(ConnectionError, match="time ran out while the Dask scheduler had no workers"):
        Classifier(**QUICK, time_limit=1).fit_files(folder, "label", client=client)


def test_with_no_worker_left_and_no_time_limit_the_wait_ends(lose_the_worker, folder, monkeypatch):
    monkeypatch.setattr(connection, "_SECONDS_FOR_A_REPLACEMENT", 0.1)
    client = lose_the_worker(rounds, "_Lane", 4)
    with pytest.warns(RuntimeWarning, match="has had no workers.*best model so far is kept"):
        Classifier(**QUICK).fit_files(folder, "label", client=client)


def test_with_no_worker_left_to_read_the_wait_ends(lose_the_worker, folder, monkeypatch):
    monkeypatch.setattr(connection, "_SECONDS_FOR_A_WORKER", 0.5)
    client = lose_the_worker(OnCluster, "_mix", 1)
    with pytest.raises(ConnectionError, match="has had no workers"):
        Classifier(**QUICK).fit_files(folder, "label", client=client)


@pytest.mark.parametrize("has_files", [True, False])
def test_a_worker_with_another_version_is_named(client, folder, alone, tmp_path, has_files):
    (installed := tmp_path / "thalweg-0.0.1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: thalweg\nVersion: 0.0.1\n")
    worker, data = min(client.nthreads()), folder if has_files else client.scatter([FRAME[:50]])
    message = f"at {worker} has thalweg 0.0.1, and this machine has thalweg {thalweg.__version__}"
    client.run(lambda: sys.path.insert(0, str(tmp_path)), workers=[worker])
    try:
        with pytest.raises(ConnectionError, match=message):
            Classifier(**QUICK).fit_files(data, "label", client=client)
        with pytest.raises(ConnectionError, match=message):
            predict(client, alone, data)
    finally:
        client.run(lambda: sys.path.remove(str(tmp_path)), workers=[worker])
