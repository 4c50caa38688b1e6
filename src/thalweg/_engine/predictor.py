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
from thalweg._engine.forward import Inference
from thalweg._engine.program import PROGRAM
from thalweg._engine.threads import thread_count
from thalweg._engine.workspace import Layout
from thalweg._jit.program import NULL
from thalweg.losses.links import LINKS

_MOST_ROWS_AT_ONCE = 192
_MOST_VALUES_AT_ONCE = 2**22
_PRODUCTS_PER_CALL = 2**28  # A few milliseconds, after which Ctrl-C is heard.
_VALUES_PER_CALL = 2**20  # Bounds the copy of an input that needs converting.
_PRODUCTS_PER_THREAD = 2**25


def _take(parts: collections.deque[slice]) -> slice | None:
    try:
        return parts.popleft()
    except IndexError:
        return None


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
        self._rows_at_once = max(
            1, min(_MOST_ROWS_AT_ONCE, _MOST_VALUES_AT_ONCE // sum(architecture.sizes[1:]))
        )
        rows_per_call = min(
            _PRODUCTS_PER_CALL // architecture.products, _VALUES_PER_CALL // architecture.inputs
        )
        self._rows_per_call = max(1, rows_per_call // self._rows_at_once) * self._rows_at_once

    def one(self, x: Array) -> Array:
        """The prediction for a vector of the right length."""
        prediction = np.empty(self._outputs, self._dtype)
        if not self._run(x, prediction, 1):
            self._explain(x[None])
        return prediction

    def many(self, x: Rows, n_jobs: int | None = 1) -> Array:
        """Predictions for rows of the right length."""
        prediction = np.empty((len(x), self._outputs), self._dtype)
        if len(x) > self._rows_at_once:
            self._in_parts(
                x, n_jobs, lambda rows: self._run(x[rows], prediction[rows], rows.stop - rows.start) - 1
            )
        elif not self._run(x, prediction, len(x)):
            self._explain(x)
        return prediction

    def total(self, x: Rows, n_jobs: int | None, measure: Callable[[Array, slice], float]) -> float:
        """Σ measure(predictions, rows) over parts of x, each measured while it is in cache."""

        def run(rows: slice) -> float:
            prediction = np.empty((rows.stop - rows.start, self._outputs), self._dtype)
            return measure(prediction, rows) if self._run(x[rows], prediction, len(prediction)) else -1

        return self._in_parts(x, n_jobs, run)

    def _in_parts(self, x: Rows, n_jobs: int | None, run: Callable[[slice], float]) -> float:
        """The sum of what `run` gives for each part. It gives −1 if a value is not finite."""
        useful = max(1, len(x) * self._architecture.products // _PRODUCTS_PER_THREAD)
        threads = min(useful, thread_count(n_jobs, useful))
        size = min(self._rows_per_call, -(-len(x) // threads))
        parts = collections.deque(slice(start, min(start + size, len(x))) for start in range(0, len(x), size))
        results: list[float] = []

        def work() -> None:
            try:
                while (part := _take(parts)) is not None:
                    results.append(run(part))
            finally:
                parts.clear()  # After an error or Ctrl-C, the other threads stop too.

        with ThreadPoolExecutor(threads, "thalweg") as pool:
            helpers = [pool.submit(work) for _ in range(threads - 1)]
            work()
            for helper in helpers:
                helper.result()
        if -1 in results:
            self._explain(x)
        return math.fsum(results)  # Exact, so the order in which threads finish does not matter.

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

    def _explain(self, x: Rows) -> None:
        if not isinstance(x, SparseRows):
            checks.require_within("x", x, self._dtype)
        for name, values in self._architecture.views(self._parameters).items():
            checks.require_within(f"The network's {name}", values, self._dtype)
        raise OverflowError(f"The network's output is too large for {self._dtype}. Scale x, or use float64.")
