"""Living in other people's processes: forks, threads, limits, signals and leaks."""

import gc
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from thalweg import FNN
from thalweg._engine import threads

needs_affinity = pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no CPU affinity")
UNLIMITED = dict.fromkeys(threads._THREAD_VARIABLES)
PRELUDE = """
        import os, signal, sys, threading, numpy as np, psutil, thalweg
        x = np.random.default_rng(0).normal(size=(512, 128))

        def fit(n_jobs=None, epochs=2):
            "The last weights, and how many threads the fit used."
            net, counts = thalweg.FNN([128, 256, 1], random_state=0, n_jobs=n_jobs), []
            count = lambda _: counts.append(sum(t.name.startswith("thalweg") for t in threading.enumerate()))
            net.fit(x, x[:, 0], epochs=epochs, batch_size=256, callback=count)
            return net.weights[-1].tolist(), 1 + max(counts)
"""


@pytest.fixture(autouse=True, scope="module")
def _compiled():
    FNN([1, 1]).infer([0])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_fit_then_fork_then_fit(python):
    code = """
        wanted = fit(2)
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(7 if fit(2) == wanted else 1)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python(PRELUDE + code) == "7"


def test_python_threads_fit_at_once_from_the_first_call(python):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(3) as pool:
            print([weights for weights, _ in pool.map(fit, [1, 2, None])] == [fit(1)[0]] * 3)
    """
    assert python(PRELUDE + code) == "True"


def test_python_threads_share_one_network_for_inference(rng):
    net, inputs = FNN([20, 200, 200, 3], random_state=0), rng.normal(size=(200, 60, 20))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(net.infer, inputs)), list(map(net.infer, inputs)))


@needs_affinity
def test_threads_stay_within_what_is_allowed(python):
    if threads.cores() < 2:
        pytest.skip("needs two cores")
    code = """
        counts = [fit()[1] > 1, fit(1)[1]]
        os.environ["OMP_NUM_THREADS"] = "1"
        counts += [fit()[1], fit(2)[1]]
        del os.environ["OMP_NUM_THREADS"]
        psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
        print(*counts, fit()[1], fit(2)[1], fit(-1)[1])
    """
    assert python(PRELUDE + code, **UNLIMITED) == "True 1 1 2 1 1 1"


def test_joblib_workers_keep_to_their_share(python):
    code = """
        import joblib
        with joblib.parallel_config("loky", n_jobs=2, inner_max_num_threads=1):
            print(joblib.Parallel()(joblib.delayed(fit)() for _ in range(2)) == [fit(1)] * 2)
    """
    assert python(PRELUDE + code, **UNLIMITED) == "True"


@needs_affinity
def test_many_threads_on_one_core_finish_with_the_same_weights(python):
    code = """
        from thalweg._engine import threads
        psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
        threads.cores = lambda: 7
        weights, count = fit(7, epochs=10)
        print(weights == fit(1, epochs=10)[0], count > 1)
    """
    assert python(PRELUDE + code) == "True True"


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_an_epoch_that_would_take_minutes(python, n_jobs):
    code = f"""
        import time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        net = thalweg.FNN([1, 1000, 1000, 1], loss="mae", activation="tanh", n_jobs={n_jobs})

        def interrupt():
            while not net.biases[-1][0]:
                time.sleep(0.001)
            signal.raise_signal(signal.SIGINT)

        (watcher := threading.Thread(target=interrupt)).start()
        try:  # The last bias counts the steps, in millionths.
            net.fit(np.zeros(10**6), np.full(10**6, 100), batch_size=1, optimizer="sgd", learning_rate=1e-6)
        except KeyboardInterrupt:
            watcher.join()
            print(net.history.stopped, net.biases[-1][0] < 2000e-6, threading.active_count())
    """
    assert python(PRELUDE + code) == "interrupted True 1"


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_long_training_leaves_no_subnormals_and_numpy_keeps_its_own(data, n_jobs):
    (x, y), net = data, FNN([3, 32, 2], random_state=0, n_jobs=n_jobs)
    net.fit(x, y, epochs=1)
    net.biases[0][:16] = -100  # The running means of dead units decay towards zero.
    net.fit(x, y, epochs=300)
    net.infer(x)
    moments = abs(net.to_contents().tensors["first.weights.0"])
    assert not moments[:, :16].any()
    assert np.float32(1e-38) / np.float32(100) > 0


def test_a_thousand_fits_leak_no_memory_or_threads(data):
    def fit(count):
        for _ in range(count):
            net = FNN([3, 16, 2], n_jobs=2)
            net.fit(*data, epochs=1)
            net.infer(data[0])
        gc.collect()
        return sys.getallocatedblocks(), threading.active_count()

    (blocks, running), (later_blocks, later_running) = fit(20), fit(1000)
    assert later_running == running
    assert later_blocks - blocks < 500


def test_a_finished_fit_holds_no_copy_of_the_data_even_without_the_cycle_collector(rng):
    x, net = rng.normal(size=(20_000, 50)), FNN([50, 2], n_jobs=2)
    gc.disable()
    tracemalloc.start()
    try:
        net.fit(x, x[:, :2], epochs=1, validation_fraction=0.1)
        assert tracemalloc.get_traced_memory()[0] < x.nbytes / 20
    finally:
        tracemalloc.stop()
        gc.enable()
