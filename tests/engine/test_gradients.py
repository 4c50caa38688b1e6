from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import agreement
from reference import finite_differences, flat, random_target
from thalweg import FNN, losses
from thalweg._engine.layers.activations import ACTIVATIONS
from thalweg._jit import cpu


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", losses.LOSSES)
def test_gradient_matches_finite_differences(loss, activation, rng):
    net = FNN([2, 3, 2, 6], loss=loss, activation=activation, weight_decay=0.03, dtype="float64")
    net.weights, net.biases = ([rng.normal(0, 0.7, a.shape) for a in g] for g in (net.weights, net.biases))
    x, y, weights = rng.normal(size=(6, 2)), random_target(net.objective, 6, 6, rng), [0, 1, 2, 0.5, 3, 1]
    slopes = finite_differences(lambda: net.loss(x, y, sample_weight=weights), [*net.weights, *net.biases])
    assert_allclose(flat(*net.gradient(x, y, sample_weight=weights)), slopes, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_tile_edges(dtype):
    agreement.check_edges(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_skipping_zeros_changes_no_result(dtype):
    agreement.check_skipping(dtype)


@pytest.mark.parametrize("seed", range(60))
def test_random_cases(seed):
    agreement.check_random_case(seed)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("rows", [1, 191, 192, 193, 239, 240, 241, 481])
def test_both_sides_of_the_batches_that_inference_and_measuring_use(rows, n_jobs):
    agreement.check([5, 1, 20, 1], rows, weighted=True, dtype="float64", n_jobs=n_jobs)


@pytest.mark.parametrize("sparse", [False, True])
def test_layers_large_enough_to_be_packed(sparse):
    agreement.check([300, 257, 130, 3], 100, batch_size=33, sparse=sparse, n_jobs=2)


@pytest.mark.skipif(not cpu.HAS_BFLOAT16, reason="this CPU has no bfloat16")
@pytest.mark.parametrize("edge", [32, 33, 63, 64, 65, 129])
def test_bfloat16_edges(edge):
    agreement.check([edge, edge + 1, edge, 33], edge, precision="bfloat16")


NARROWER = {"x86-64-v3": 32, "x86-64-v2": 16}
BY_WIDTH = ["engine/test_lookup.py", "kernels/test_elementary.py", "kernels/test_rounding.py"]
"""Tests of other kernels that differ by width."""


@pytest.mark.skipif(not cpu.IS_X86, reason="only x86 has several widths")
def test_narrower_vectors(python):
    """In float32, as compiling is the cost. `.ci/wheel` runs both precisions at every level."""
    paths = [str(Path(__file__).parent.parent / name) for name in BY_WIDTH]
    code = f"""
        import agreement, pytest
        assert pytest.main(["-q", "-p", "no:cacheprovider", "-k", "not float64", *{paths!r}]) == 0
        agreement.main(0, ["float32"])
    """
    levels = [level for level, width in NARROWER.items() if width < cpu.VECTOR_BYTES]
    with ThreadPoolExecutor() as pool:
        runs = {
            level: pool.submit(python, code, NUMBA_CPU_NAME=level, NUMBA_CPU_FEATURES=None)
            for level in levels
        }
    for level, run in runs.items():
        assert run.result().endswith(f"{NARROWER[level]}-byte vectors agree")
