"""Inference: any number of rows, through scratch memory of a fixed size."""

import collections
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Rows, SparseRows
from thalweg._engine.passes import Inference
from thalweg._engine.program import PROGRAM
from thalweg._engine.threads import thread_count
from thalweg._engine.workspace import Layout, rows_that_fit
from thalweg._jit.program import NULL
from thalweg.losses.links import LINKS

ROWS_AT_ONCE = 192
_PRODUCTS_PER_CALL = 2**28  # A few milliseconds, after which Ctrl-C is heard.
_VALUES_PER_CALL = 2**20  # Bounds the copy of an input that needs converting.
_PRODUCTS_PER_THREAD = 2**25


def _take(chunks: collections.deque[slice]) -> slice | None:
    try:
        return chunks.popleft()
    except IndexError:
        return None


def in_chunks(
    rows: int, most: int, products: int, n_jobs: int | None, run: Callable[[slice], object]
) -> None:
    """Run chunks of at most so many rows, on as many threads as their `products` a row keep busy."""
    useful = max(1, rows * products // _PRODUCTS_PER_THREAD)
    threads = min(useful, thread_count(n_jobs, useful))
    size = min(most, -(-rows // threads))
    chunks = collections.deque(slice(start, min(start + size, rows)) for start in range(0, rows, size))

    def work() -> None:
        try:
            while (chunk := _take(chunks)) is not None:
                run(chunk)
        finally:
            chunks.clear()  # After an error or Ctrl-C, the other threads stop too.

    if threads == 1:
        return work()
    with ThreadPoolExecutor(threads, "thalweg") as pool:
        helpers = [pool.submit(work) for _ in range(threads - 1)]
        work()
        for helper in helpers:
            helper.result()


class Predictor:
    """Runs a network from its live parameters. Any number of threads may call it at once."""

    def __init__(
        self, architecture: Architecture, parameters: Array, link: str, depth: int | None = None
    ) -> None:
        """With a `depth`, the outputs are those of that many layers."""
        self._depth = depth or architecture.depth
        self._architecture, self._parameters, self._link = architecture, parameters, LINKS[link]
        self._dtype, self._outputs = parameters.dtype, architecture.sizes[self._depth]
        self.row_shape = (architecture.inputs,)
        self._infer = PROGRAM[parameters.dtype].infer
        self._idle: list[Inference] = []
        self._rows_at_once = rows_that_fit(architecture, ROWS_AT_ONCE)
        rows_per_call = min(
            _PRODUCTS_PER_CALL // architecture.products, _VALUES_PER_CALL // architecture.inputs
        )
        self._rows_per_call = max(1, rows_per_call // self._rows_at_once) * self._rows_at_once

    def one(self, x: Array) -> Array:
        """The prediction for a vector of the right length."""
        prediction = np.empty(self._outputs, self._dtype)
        if not self._run(x, prediction, 1):
            self._raise_not_finite(x[None])
        return prediction

    def many(self, x: Rows, n_jobs: int | None = 1) -> Array:
        """Predictions for rows of the right length."""
        prediction = np.empty((len(x), self._outputs), self._dtype)

        def predict(rows: slice) -> float | None:
            return 0.0 if self._run(x[rows], prediction[rows], rows.stop - rows.start) else None

        if len(x) > self._rows_at_once:
            self._in_chunks(x, n_jobs, predict)
        elif not self._run(x, prediction, len(x)):
            self._raise_not_finite(x)
        return prediction

    def total(self, x: Rows, n_jobs: int | None, measure: Callable[[Array, slice], float]) -> float:
        """Σ measure(predictions, rows) over chunks of x, each measured while it is in cache."""

        def run(rows: slice) -> float | None:
            prediction = np.empty((rows.stop - rows.start, self._outputs), self._dtype)
            return measure(prediction, rows) if self._run(x[rows], prediction, len(prediction)) else None

        return self._in_chunks(x, n_jobs, run)

    def _in_chunks(self, x: Rows, n_jobs: int | None, run: Callable[[slice], float | None]) -> float:
        """The sum of what `run` gives for each chunk. It gives None if a value is not finite."""
        results: list[float | None] = []
        products = self._architecture.products
        in_chunks(len(x), self._rows_per_call, products, n_jobs, lambda rows: results.append(run(rows)))
        sums = [result for result in results if result is not None]
        if len(sums) < len(results):
            self._raise_not_finite(x)
        return math.fsum(sums)  # Exact, so the order in which threads finish does not matter.

    def _run(self, x: Any, prediction: Array, rows: int) -> bool:
        if type(x) is SparseRows:
            return bool(self._infer(self._lay_out(x), NULL, prediction, rows))
        try:
            inference = self._idle.pop()
        except IndexError:
            inference = self._lay_out(None)
        finite: bool = self._infer(inference, checks.for_kernel(x, self._dtype), prediction, rows)
        self._idle.append(inference)
        return finite

    def _lay_out(self, sparse: SparseRows | None) -> Inference:
        layout = Layout(self._architecture, self._parameters, self._rows_at_once, sparse=sparse is not None)
        if sparse is not None:
            layout.bind_sparse(sparse)
        return Inference(
            workspace=layout.workspace.set(depth=self._depth),
            rows_at_once=self._rows_at_once,
            link=self._link,
        )

    def _raise_not_finite(self, x: Rows) -> None:
        if not isinstance(x, SparseRows):
            checks.require_within("x", x, self._dtype)
        for name, values in self._architecture.views(self._parameters).items():
            checks.require_within(f"The network's {name}", values, self._dtype)
        raise OverflowError(f"The network's output is too large for {self._dtype}. Scale x, or use float64.")
