"""However a step is divided, and whoever runs its tasks, the result is the same."""

import threading

import numpy as np
import pytest

import agreement
from reference import parameters
from thalweg import FNN
from thalweg._engine import parallel_plan, threads, trainer
from thalweg._engine.architecture import Architecture
from thalweg._engine.parallel_plan import plan_parallel
from thalweg._jit import cpu

IN_PARTS = [([17, 99, 27], 201, 2), ([9, 65, 1], 4500, 4), ([33, 40, 35, 3], 2100, 8)]


@pytest.mark.parametrize(("sizes", "batch_size", "parts"), IN_PARTS)
@pytest.mark.parametrize("rest", [0, 1, 50])
def test_gradients_in_parts_agree_with_the_reference(sizes, batch_size, parts, rest):
    plan = plan_parallel(Architecture(tuple(sizes)), batch_size, 1, sparse=False, may_be_data_parallel=True)
    assert (plan.data_parallel, plan.tasks) == (True, parts)
    settings = {"weighted": True, "dtype": "float64", "activation": "relu", "n_jobs": 2}
    agreement.check(sizes, 2 * batch_size + rest, batch_size=batch_size, **settings)


@pytest.mark.skipif(not cpu.HAS_BFLOAT16, reason="this CPU has no bfloat16")
def test_bfloat16_gradients_in_parts_agree_with_the_reference():
    agreement.check([33, 40, 35, 3], 2101, batch_size=2100, precision="bfloat16", n_jobs=2)


def test_a_cap_bounds_the_threads_and_leaves_the_choice_below_it(monkeypatch):
    def plan(sizes, most_threads):
        return plan_parallel(Architecture(sizes), 256, None, False, False, most_threads)

    monkeypatch.setattr(parallel_plan, "thread_count", lambda n_jobs, useful: max(1, min(useful, 64)))
    assert [plan((256, 256, 1), cap).threads for cap in (None, 3, 1)] == [16, 3, 1]
    assert plan((256, 256, 1), 3).trial_steps < 100
    assert plan((4, 4, 1), 3).threads == 1


class Fickle(threads.ThreadTuner):
    def record(self, steps, seconds):
        self.alone, self.steps_left = not self.alone, 2


@pytest.mark.parametrize(("sizes", "batch_size"), [case[:2] for case in IN_PARTS] + [([70, 130, 65, 3], 101)])
def test_threads_and_trials_change_no_weight(rng, monkeypatch, sizes, batch_size):
    def trained(n_jobs):
        net = FNN(sizes, dropout=0.1, weight_decay=1e-3, random_state=0, n_jobs=n_jobs)
        history = net.fit(x, x[:, -1:].repeat(sizes[-1], 1), epochs=3, batch_size=batch_size)
        return parameters(net).tolist(), history.loss, history.penalty

    x = rng.normal(size=(5 * batch_size + 1, sizes[0]))
    monkeypatch.setattr(threads, "cores", lambda: 3)
    shared = trained(3)
    assert trained(1)[0] == trained(2)[0] == shared[0]
    monkeypatch.setattr(trainer, "ThreadTuner", Fickle)
    assert trained(3) == shared


@pytest.mark.parametrize("helpers_gain", [0.5, 2])
def test_trials_settle_on_the_faster_way_and_notice_a_change(helpers_gain):
    tuner = threads.ThreadTuner(10)
    for gain in (helpers_gain, 1 / helpers_gain):
        alone = []
        for _ in range(20_000):
            alone.append(tuner.alone)
            tuner.record(1, 1 if tuner.alone else 1 / gain)
        assert np.mean(alone) == pytest.approx(float(gain < 1), abs=0.06)


def test_ctrl_c_as_a_helper_starts_leaves_it_nothing_to_change(monkeypatch):
    def start_and_interrupt(thread):
        start(thread)
        helpers.append(thread)
        raise KeyboardInterrupt

    net, start, helpers = FNN([8, 8, 1], n_jobs=2), threading.Thread.start, []
    before = parameters(net)
    monkeypatch.setattr(threads, "cores", lambda: 2)
    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        net.fit(np.ones((64, 8)), np.ones(64))
    helpers[0].join(5)
    assert not helpers[0].is_alive()
    assert (parameters(net) == before).all()
