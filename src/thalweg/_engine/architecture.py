"""A network's shape, and where each of its arrays lies in one flat buffer of parameters."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.layers.activations import ACTIVATIONS
from thalweg._engine.layers.embedding import Embedding
from thalweg._jit import cpu
from thalweg._kernels import memory

MOST_PARAMETERS = 2**30
MOST_UNITS = 2**24  # float32 holds class indices exactly up to here.
MOST_LAYERS = 1000


@dataclass(frozen=True)
class Architecture:
    sizes: tuple[int, ...]
    """The first dense layer's inputs, then each layer's units."""
    activation: str = "relu"
    blended: bool = False
    """A parametric activation: each hidden unit learns how far to blend its activation with the identity."""
    embedding: Embedding | None = None

    def __post_init__(self) -> None:
        if not 2 <= len(self.sizes) <= MOST_LAYERS + 1:
            raise ValueError(
                f"A network needs its number of inputs and from 1 to {MOST_LAYERS} layers, "
                f"as in [4, 32, 1]; got {len(self.sizes)} sizes."
            )
        object.__setattr__(
            self, "sizes", tuple(checks.whole_number("A layer's size", size) for size in self.sizes)
        )
        checks.choose("activation", self.activation, ACTIVATIONS)
        if self.embedding and self.embedding.outputs != self.sizes[0]:
            raise ValueError(f"The embedding gives {self.embedding.outputs} values, not {self.sizes[0]}.")
        if max(self.sizes) > MOST_UNITS or self.parameter_count > MOST_PARAMETERS:
            raise ValueError(
                f"The limits are {MOST_UNITS:,} units a layer and {MOST_PARAMETERS:,} parameters; "
                f"this network has {max(self.sizes):,} and {self.parameter_count:,}."
            )

    @property
    def inputs(self) -> int:
        return self.embedding.inputs if self.embedding else self.sizes[0]

    @property
    def outputs(self) -> int:
        return self.sizes[-1]

    @property
    def depth(self) -> int:
        return len(self.sizes) - 1

    @functools.cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The parameter arrays, in their order in the buffer."""
        shapes = self.embedding.shapes() if self.embedding else {}
        for index, (inputs, units) in enumerate(itertools.pairwise(self.sizes)):
            shapes |= {f"weights.{index}": (inputs, units), f"biases.{index}": (units,)}
            if self.blended and index < self.depth - 1:
                shapes[f"blends.{index}"] = (units,)
        return shapes

    @functools.cached_property
    def parameter_count(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    @functools.cached_property
    def products(self) -> int:
        """Multiplications in one row's forward pass."""
        return sum(inputs * units for inputs, units in itertools.pairwise(self.sizes))

    def allocate(self, dtype: np.dtype[Any]) -> Array:
        """Zero parameters, with padding after them for kernels that read whole vectors and squares."""
        lanes = cpu.VECTOR_BYTES // dtype.itemsize
        slack = lanes * (max(self.sizes[1:]) + 1)
        return memory.allocate(self.parameter_count + slack, dtype)[: self.parameter_count]

    def views(self, flat: Array) -> dict[str, Array]:
        ends = itertools.accumulate(map(math.prod, self.shapes.values()))
        return {
            name: flat[end - math.prod(shape) : end].reshape(shape)
            for (name, shape), end in zip(self.shapes.items(), ends, strict=True)
        }
