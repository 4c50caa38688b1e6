"""Compare the engine with the reference, inside guarded buffers.

Run it as a script, with a number of random cases, to try other vector widths or many more cases.
"""

import math
import sys

import numpy as np
import scipy.sparse

from guards import guarded
from reference import ACTIVATIONS, Reference, flat, parameters, random_target
from thalweg import FNN, losses, optimizers
from thalweg._jit import cpu

# Each side of 1, 2, 3, 4 and 8 vectors at every width, and of the tile's and the block's heights.
EDGES = sorted({edge + side for edge in (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128) for side in (-1, 0, 1)})
SMOOTH = ["tanh", "gelu", "silu", "logistic", "identity"]


def check(sizes, rows, *, seed=0, batch_size=None, sparse=False, weighted=False, filled=0.8, **settings):
    rng = np.random.default_rng(seed)
    with guarded() as copy:
        net = FNN(sizes, random_state=seed, weight_decay=1e-3, **{"activation": "tanh", **settings})
        net.biases = [rng.normal(0, 0.3, biases.shape) for biases in net.biases]
        x = copy(
            (rng.normal(size=(rows, sizes[0])) * (rng.random((rows, sizes[0])) < filled)).astype(net.dtype)
        )
        y = copy(random_target(net.objective, rows, sizes[-1], rng).astype(net.dtype))
        given = scipy.sparse.csr_array(x) if sparse else x
        weights = rng.uniform(0.1, 3, rows) if weighted else None
        reference, tolerance = Reference(net), 1e-4 if net.dtype == "float32" else 1e-11

        def agree(found, wanted, tolerance=tolerance):
            np.testing.assert_allclose(
                found, wanted, rtol=0, atol=tolerance * max(np.abs(wanted).max(), 0.01)
            )

        loss, gradient = reference.loss_and_gradient(
            x, y, None if weights is None else weights / weights.sum()
        )
        agree(net.infer(given), reference.infer(x))
        agree(net.loss(given, y, sample_weight=weights), loss)
        agree(flat(*net.gradient(given, y, sample_weight=weights)), flat(gradient))

        batch_size, optimizer = batch_size or rows, optimizers.SGD(0.9, nesterov=True)
        rate, before = 1e-3 / -(-rows // batch_size), parameters(net)
        net.fit(
            given,
            y,
            epochs=2,
            batch_size=batch_size,
            learning_rate=rate,
            optimizer=optimizer,
            shuffle=False,
            sample_weight=weights,
        )
        reference.train(x, y, batch_size, [rate] * 2 * -(-rows // batch_size), optimizer, weights)
        wanted = parameters(reference)
        # The step itself must agree, as far as rounding the weights at every step lets it be seen.
        slack = (0.05 if net.precision == "bfloat16" else 10 * tolerance) * abs(wanted - before).max()
        rounding = 2 * -(-rows // batch_size) * np.finfo(net.dtype).eps * abs(wanted).max()
        np.testing.assert_allclose(parameters(net), wanted, rtol=0, atol=slack + rounding)


def check_edges(dtype):
    for index, edge in enumerate(EDGES):
        other = EDGES[(7 * index + 3) % len(EDGES)]
        check([edge, edge, other, edge], other, dtype=dtype)
        check([other, edge, edge + 1], edge, dtype=dtype, loss="cross_entropy")


def check_skipping(dtype):
    """The edges of strips and runs, with zeros in x, in the deltas or in both."""
    for sizes, rows in [([64, 64, 48, 3], 16), ([49, 65, 129, 63], 65), ([257, 261, 130, 1], 513)]:
        check(sizes, rows, dtype=dtype, filled=0.4, n_jobs=1)
        for filled in (0.02, 1):
            check(sizes, rows, dtype=dtype, filled=filled, activation="relu", n_jobs=2)
    # Steps of 15 rows or fewer skip nothing, and so neither do two threads with 30.
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(90, 140)), rng.normal(size=(90, 70))
    one, two = (FNN([140, 140, 130, 70], dtype=dtype, dropout=0.1, random_state=0, n_jobs=n) for n in (1, 2))
    for net in (one, two):
        net.fit(x, y, epochs=2, batch_size=30)
    np.testing.assert_array_equal(parameters(one), parameters(two))
    np.testing.assert_array_equal(one.infer(x), [one.infer(row) for row in x])


def check_random_case(seed):
    rng = np.random.default_rng(seed)
    dtype, precision = [("float32", None), ("float64", None), ("float32", "bfloat16")][rng.integers(3)]
    # In float32, a value within rounding of a kink may fall on its other side.
    exact = dtype == "float64"
    loss = str(rng.choice([name for name in losses.LOSSES if exact or name not in ("mae", "quantile")]))
    sizes = [int(rng.choice([rng.choice(EDGES), rng.integers(1, 200)])) for _ in range(rng.integers(2, 6))]
    each = losses.get(loss).outputs_per_target
    sizes[-1] = each * math.ceil(sizes[-1] / each) + (loss == "cross_entropy")
    rows = int(rng.integers(1, 300 if rng.random() < 0.8 else 3000))  # Long batches are summed in parts.
    activations = list(ACTIVATIONS) if exact else SMOOTH
    is_exponential = losses.get(loss).link == "exp" or losses.get(loss).predicts_spread
    check(
        sizes,
        rows,
        seed=seed,
        batch_size=int(rng.integers(max(1, rows // 8), rows + 1)),
        sparse=rng.random() < 0.2,
        weighted=rng.random() < 0.5,
        loss=loss,
        activation="tanh" if is_exponential else str(rng.choice(activations)),
        dtype=dtype,
        precision=precision,
        filled=rng.choice([0.3, 0.8]),
        n_jobs=int(rng.integers(1, 3)),
    )


def main(cases, dtypes=("float32", "float64")):
    for dtype in dtypes:
        check_edges(dtype)
        check_skipping(dtype)
    for case in range(cases):
        check_random_case(case)
    print(f"{cpu.VECTOR_BYTES}-byte vectors agree")


if __name__ == "__main__":
    main(int(sys.argv[1]))
