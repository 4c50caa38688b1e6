"""Every buffer that a pass through the network needs, allocated once."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.layers.activations import ACTIVATIONS, IDENTITY
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.layers.inputs import Sparse
from thalweg._engine.layers.lookup import EmbeddingLayer
from thalweg._engine.layers.units import Layer, Scratch
from thalweg._engine.optimizer import Tensor
from thalweg._jit import cpu
from thalweg._jit.language import Floats, Record
from thalweg._jit.simd import SHORT_BYTES
from thalweg._kernels import memory, skip_zeros
from thalweg._kernels.matmul import BLOCK_ROWS
from thalweg._kernels.tile import FLOAT, PANEL_VECTORS

_NEAR_BYTES = 2**17  # Weights up to this size stay close at hand, with their running means.
_MOST_VALUES_AT_ONCE = 2**22
_LEAST_ROUNDED_WIDTH = 32  # In a narrower layer, rounding the operands costs more than it saves.


def rows_that_fit(architecture: Architecture, most: int, *, copies_inputs: bool = False) -> int:
    """How many rows, up to `most`, go through the layers together where the batch is ours to choose."""
    sizes = architecture.sizes if copies_inputs or architecture.embedding else architecture.sizes[1:]
    return max(1, min(most, _MOST_VALUES_AT_ONCE // sum(sizes)))


class Workspace(Record):
    depth: int
    inputs: int
    layers: Layer
    """The input's features, and then the `depth` dense layers."""
    embedding: EmbeddingLayer
    sparse: Sparse
    scratch: Scratch
    """One for each task."""
    partial_gradients: Floats
    """If not null, a gradient for each task, of its own rows of the batch."""
    partial_stride: int


class Layout:
    """A `Workspace` for `rows` rows at a time, and its records and buffers as Python sees them."""

    def __init__(
        self,
        architecture: Architecture,
        parameters: Array,
        rows: int,
        *,
        moments: tuple[Array, Array] | None = None,
        tasks: int = 1,
        form: int = FLOAT,
        sparse: bool = False,
        gathers: bool = False,
        input_deltas: bool = False,
        data_parallel: bool = False,
    ) -> None:
        """With `moments` it can train. With `input_deltas`, a backward pass reaches the inputs."""
        self.architecture, self.dtype, self.rows = architecture, parameters.dtype, rows
        self._tasks, self._sparse = tasks, sparse
        self._training = moments is not None
        self._backward = self._training or input_deltas
        self._gathers = gathers  # Rows taken in their own order are read where they lie.
        self.tensors = _tensors(architecture, parameters, moments)
        self.buffers: dict[tuple[int, str], Array] = {}
        layers = [
            self._features(input_deltas),
            *(self._dense(index, form) for index in range(architecture.depth)),
        ]
        self.workspace = Workspace(depth=architecture.depth, inputs=architecture.inputs, layers=layers)
        self.layers: list[Layer] = self.workspace.records("layers")
        self.workspace.set(scratch=[self._scratch() for _ in range(tasks)])
        self._scratches: list[Scratch] = self.workspace.records("scratch")
        if data_parallel:
            stride = memory.whole_lines(architecture.parameter_count, self.dtype)
            self.workspace.set(partial_gradients=self._floats(tasks * stride), partial_stride=stride)
        if architecture.embedding:
            self.workspace.set(embedding=self._embedding(architecture.embedding))
        if sparse:
            gradient_size = architecture.inputs * layers[1].stride if self._training else 0
            self.sparse = Sparse(gradient=self._floats(gradient_size))
            self.workspace.set(sparse=self.sparse)
        self.share_between(1)
        self._form, self._rounded = form, [layer for layer in self.layers if layer.form != FLOAT]

    def set_rounding(self, rounds: bool) -> None:
        """Turn the rounding of products off, or back on."""
        for layer in self._rounded:
            layer.form = self._form if rounds else FLOAT

    def share_between(self, threads: int) -> None:
        """Prefetching pays only where operands lie in another core's cache, or in a distant one."""
        crosses_cores = threads > 1 and not self.workspace.partial_gradients
        is_large = self.architecture.products * self.dtype.itemsize > _NEAR_BYTES
        for scratch in self._scratches:
            scratch.prefetches = crosses_cores or is_large

    def bind_sparse(self, x: Any) -> None:
        """Point the first layer at a checked CSR matrix."""
        self.sparse.set(starts=x.starts, indices=x.indices, values=x.values)

    def _floats(self, count: int) -> Array:
        return memory.allocate(count, self.dtype)

    def _with_buffers(self, layer: Layer, index: int, columns: int, names: list[str]) -> Layer:
        stride = memory.row_stride(columns, self.dtype)
        for name in names:
            # Reads of whole vectors can start part-way through the last row.
            flat = self._floats(self.rows * stride + memory.whole_lines(1, self.dtype))
            self.buffers[index, name] = flat[: self.rows * stride].reshape(self.rows, stride)[
                :, : layer.units
            ]
            layer.set(**{name: flat})
        return layer.set(stride=stride)

    def _features(self, input_deltas: bool) -> Layer:
        layer = Layer(units=self.architecture.sizes[0])
        if self.architecture.embedding:
            spill = cpu.VECTOR_BYTES // self.dtype.itemsize
            names = ["output", "delta"] if self._backward else ["output"]
            return self._with_buffers(layer, 0, layer.units + spill, names)
        names = ["output"] if self._gathers and not self._sparse else []
        return self._with_buffers(layer, 0, layer.units, [*names, "delta"] if input_deltas else names)

    def _dense(self, index: int, form: int) -> Layer:
        inputs, units = self.architecture.sizes[index : index + 2]
        hidden = index < self.architecture.depth - 1
        layer = Layer(
            inputs=inputs,
            units=units,
            activation=ACTIVATIONS[self.architecture.activation] if hidden else IDENTITY,
            form=form if min(inputs, units) >= _LEAST_ROUNDED_WIDTH else FLOAT,
            **{name: self.tensors.get(f"{name}.{index}") for name in ("weights", "biases", "blends")},
        )
        deltas = ["delta", "blend_delta"] if layer.blends else ["delta"]
        return self._with_buffers(layer, index + 1, units, ["output", *(deltas if self._backward else [])])

    def _scratch(self) -> Scratch:
        """Sized by the layers that use each part, so that a very wide one costs no more than it must."""
        panel_width = PANEL_VECTORS * cpu.VECTOR_BYTES // self.dtype.itemsize
        dense = self.layers[2:] if self._sparse else self.layers[1:]
        pairs = itertools.pairwise(self.layers)
        transposed = [layer for below, layer in pairs if below.delta]
        packed = [layer for layer in dense if layer.form != FLOAT or layer.units > panel_width]
        depth = max([self.rows, *(layer.inputs for layer in packed), *(layer.units for layer in transposed)])
        rounded = [max(layer.inputs, layer.units) for layer in self.layers if layer.form != FLOAT]
        rounded_units = [layer.units for layer in transposed if layer.form != FLOAT]

        def rounded_floats(rows: int, widths: list[int]) -> Array:
            """At least two values share a float, along rows or columns, and scales follow them."""
            stride = memory.whole_lines(max(widths) + 2 * panel_width, self.dtype) if widths else 0
            return self._floats((rows // 2 + 2) * stride)

        return Scratch(
            block=self._floats(BLOCK_ROWS * panel_width),
            panel=self._floats(memory.whole_lines(depth, self.dtype) * panel_width),
            rounded_left=rounded_floats(self.rows, rounded),
            rounded_panel=rounded_floats(panel_width, rounded_units),
            strips=self._strips(),
        )

    def _strips(self) -> skip_zeros.StripScratch | None:
        widest = max(self.architecture.sizes[1:] if self._sparse else self.architecture.sizes)
        deepest = max(widest, self.rows)
        width = skip_zeros.STRIP_VECTORS * cpu.VECTOR_BYTES // self.dtype.itemsize
        if not skip_zeros.SKIPS_ZEROS or widest < width:
            return None
        return skip_zeros.StripScratch(
            marks=memory.allocate(-(-deepest // skip_zeros.RUN) * skip_zeros.STRIP_ROWS, np.int64),
            run=self._floats(skip_zeros.RUN * width),
            sums=self._floats((skip_zeros.STRIP_ROWS + 1) * width),
        )

    def _embedding(self, embedding: Embedding) -> EmbeddingLayer:
        basis = embedding.basis()
        padded_basis = self._floats(basis.size + memory.whole_lines(1, self.dtype))
        padded_basis[: basis.size] = basis.ravel()
        lanes, short_lanes = cpu.VECTOR_BYTES // self.dtype.itemsize, SHORT_BYTES // self.dtype.itemsize
        short_width = -(-embedding.curve_width // short_lanes) * short_lanes
        knot_stride = memory.row_stride(embedding.curves * embedding.curve_width + short_lanes, self.dtype)
        level_stride = memory.whole_lines(embedding.level_width, self.dtype)
        return EmbeddingLayer(
            direct=embedding.direct,
            curve_count=embedding.curves,
            curve_width=embedding.curve_width,
            knots=embedding.knots,
            ramps=basis.shape[1],
            categories=len(embedding.levels),
            level_width=embedding.level_width,
            level_starts=np.cumsum([0, *embedding.levels], dtype=np.int64),
            basis=padded_basis,
            knot_stride=knot_stride,
            knot_values=self._floats(self._tasks * embedding.knots * knot_stride),
            short_width=short_width,
            knot_sums=self._floats(self._tasks * embedding.knots * lanes * short_width),
            level_stride=level_stride,
            level_gradient=self._floats(sum(embedding.levels) * level_stride if self._training else 0),
            **{name: self.tensors[name] for name in ("scales", "curves", "levels")},
        )


def _tensors(
    architecture: Architecture, parameters: Array, moments: tuple[Array, Array] | None
) -> Mapping[str, Tensor]:
    tensors, start = {}, 0
    for name, view in architecture.views(parameters).items():
        tensors[name] = Tensor(values=view, columns=view.shape[-1], start=start, size=view.size)
        tensors[name].set(rate=1, weight_decay=1, decoupled_decay=1)
        start += view.size
    for field, flat in zip(("first_moment", "second_moment"), moments or (), strict=False):
        for name, view in architecture.views(flat).items():
            tensors[name].set(**{field: view})
    return tensors
