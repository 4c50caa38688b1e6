"""More cores than this machine has, pretended: all get work, and their number changes no result."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import thalweg
from thalweg._engine import threads, trainer
from thalweg._model import fitted
from thalweg._model.members.scheduler import share_cores


@pytest.fixture
def pretend(monkeypatch):
    for name in threads._THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return lambda cores: monkeypatch.setattr(threads, "cores", lambda: cores)


def table(rows):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, 5))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.1 * rng.standard_normal(rows)


@pytest.mark.parametrize("cores", [1, 2, 16, 64])
def test_every_wave_of_members_has_all_the_cores(cores):
    for members in range(1, 140):
        shares = share_cores(cores, members)
        assert len(shares) == members
        for start in range(0, members, cores):
            wave = shares[start : start + cores]
            assert sum(wave) == cores
            assert max(wave) - min(wave) <= 1


@pytest.mark.parametrize(("cores", "members"), [(16, 2), (16, 10), (64, 10)])
def test_members_and_their_threads_fill_the_cores(pretend, monkeypatch, cores, members):
    pretend(cores)
    plan_parallel, used, together = trainer.plan_parallel, {}, threading.Barrier(members)

    def watched(*arguments):
        plan = plan_parallel(*arguments)
        if threading.get_ident() not in used:
            used[threading.get_ident()] = plan.threads
            together.wait(60)  # It breaks unless all the members are under way at once.
        return plan

    monkeypatch.setattr(trainer, "plan_parallel", watched)
    settings = {"hidden": (512, 512), "batch_size": 512, "epochs": 1}
    thalweg.Regressor(members=members, random_state=0, **settings).fit(*table(1100))
    assert sum(used.values()) == cores


@pytest.mark.parametrize(
    "settings",
    [{"epochs": 3}, {"members": 2, "hidden": (256, 256), "batch_size": 256, "epochs": 2}],
    ids=["with trials", "with threads in each member"],
)
def test_a_seed_gives_one_model_on_any_number_of_cores(pretend, settings):
    (x, y), found = table(600), []
    for cores in (1, 2, 16):
        pretend(cores)
        model = thalweg.Regressor(random_state=0, **settings).fit(x, y)
        found.append(np.r_[model.predict(x), *(each.state.parameters for each in model.model_.networks)])
    assert_array_equal(found[1], found[0])
    assert_array_equal(found[2], found[0])


def test_runs_of_rows_are_predicted_side_by_side_and_alike(pretend, monkeypatch):
    x, y = table(300)
    model = thalweg.Regressor(members=2, epochs=1, hidden=(256, 256), random_state=0).fit(x, y)
    expected = model.predict(x)
    pretend(4)
    raw_of_run, seen, together = fitted.Model._raw_of_run, set(), threading.Barrier(4)

    def watched(self, encoded, n_jobs):
        if len(encoded.numbers) > 1 and threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            together.wait(60)
        return raw_of_run(self, encoded, n_jobs)

    monkeypatch.setattr(fitted.Model, "_raw_of_run", watched)
    assert_array_equal(model.predict(np.tile(x, (30, 1))), np.tile(expected, 30))
    assert len(seen) == 4
