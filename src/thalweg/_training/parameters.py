"""A network's parameters as users see them: their starting values, live lists of them, and a summary."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.layers.activations import RECTIFIERS
from thalweg._engine.state import State


def initialise(state: State) -> None:
    """Uniform weights of variance 2/inputs before a rectifier (He), else 2/(inputs + units) (Glorot)."""
    architecture, rng = state.architecture, np.random.default_rng(state.seed)
    for index, weights in enumerate(LiveArrays.of(architecture, state.parameters, "weights")):
        rectified = architecture.activation in RECTIFIERS and index < architecture.depth - 1
        bound = math.sqrt(6 / (len(weights) if rectified else sum(weights.shape)))
        weights[...] = rng.uniform(-bound, bound, weights.shape)


class LiveArrays(list[Array]):
    """Views of a network's parameters. Assigning to an item writes into the network."""

    @classmethod
    def of(cls, architecture: Architecture, flat: Array, kind: str) -> "LiveArrays":
        return cls(view for name, view in architecture.views(flat).items() if name.startswith(f"{kind}."))

    def __setitem__(self, index: Any, values: Any) -> None:
        if isinstance(index, slice):
            LiveArrays(self[index]).assign(list(values))
        else:
            LiveArrays([self[index]]).assign([values])

    def assign(self, arrays: Sequence[ArrayLike]) -> None:
        """Set every array, or none if one does not fit."""
        given = [checks.as_numbers("A parameter array", values) for values in arrays]
        shapes = [[array.shape for array in group] for group in (self, given)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"The network needs arrays of shapes {shapes[0]}; got {shapes[1]}.")
        for view, values in zip(self, given, strict=True):
            checks.require_within("A parameter array", values, view.dtype)
        for view, values in zip(self, [values.copy() for values in given], strict=True):
            view[...] = values

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def layer_rows(architecture: Architecture, link: str) -> list[tuple[str, int, int, str, int]]:
    """Each layer's name, inputs, units, activation and number of parameters."""
    counts = {name: math.prod(shape) for name, shape in architecture.shapes.items()}
    rows = []
    if embedding := architecture.embedding:
        rows.append(
            (
                "embedding",
                embedding.inputs,
                embedding.outputs,
                "",
                sum(counts[name] for name in embedding.shapes()),
            )
        )
    for index in range(architecture.depth):
        hidden = index < architecture.depth - 1
        count = sum(count for name, count in counts.items() if name.endswith(f".{index}"))
        inputs, units = architecture.sizes[index : index + 2]
        rows.append(
            (
                f"hidden {index + 1}" if hidden else "output",
                inputs,
                units,
                architecture.activation if hidden else link,
                count,
            )
        )
    return rows


def layer_table(architecture: Architecture, link: str) -> str:
    header = ("layer", "inputs", "units", "activation", "parameters")
    rows = [header, *layer_rows(architecture, link), ("total", "", "", "", architecture.parameter_count)]
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    return "\n".join("{:<10} {:>8} {:>8}  {:<11} {:>11}".format(*row) for row in cells)
