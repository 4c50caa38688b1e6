"""An ONNX graph built by writing arithmetic on its values."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from thalweg._base import extras

with extras.needed("onnx"):
    from onnx import helper, numpy_helper

_ML_DOMAIN = "ai.onnx.ml"
# Older than the newest, so that runtimes already deployed can open the file.
_OPSETS, _IR_VERSION = {"": 17, _ML_DOMAIN: 2}, 8
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers stop at 2 GiB, nodes included.


def _element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    def __init__(self, output_names: Iterable[str]) -> None:
        self._taken, self._numbers, self._bytes = {"", *output_names}, itertools.count(), 0
        self._model = helper.make_model(
            helper.make_graph([], "thalweg", [], []),
            producer_name="thalweg",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSETS[""])],
        )
        self._graph = self._model.graph

    def input(self, name: str, dtype: DTypeLike, row_shape: Sequence[int | str] = ()) -> "Value":
        value = Value(self, self._claim(name), np.dtype(dtype))
        self._graph.input.append(value.describe(row_shape))
        return value

    def output(self, name: str, value: "Value", row_shape: Sequence[int]) -> None:
        self._graph.node.append(helper.make_node("Identity", [value.name], [name]))
        self._graph.output.append(Value(self, name, value.dtype).describe(row_shape))

    def constant(self, values: Any, dtype: DTypeLike) -> "Value":
        array = np.asarray(values, dtype)
        self._bytes += array.nbytes
        if self._bytes > _MOST_BYTES:
            raise ValueError("This model is too large to export: an ONNX file holds up to 2 GiB.")
        value = self._new_value(array.dtype)
        self._graph.initializer.append(numpy_helper.from_array(array, value.name))
        return value

    def node(
        self, operator: str, inputs: Sequence["Value"], dtype: DTypeLike, results: int = 1, **attributes: Any
    ) -> "Value":
        """The first result of a new node."""
        values = [self._new_value(dtype) for _ in range(results)]
        taken, given = ([value.name for value in group] for group in (inputs, values))
        self._graph.node.append(helper.make_node(operator, taken, given, **attributes))
        return values[0]

    def note(self, key: str, text: str) -> None:
        self._model.metadata_props.add(key=key, value=text)

    def serialise(self) -> bytes:
        if any(node.domain == _ML_DOMAIN for node in self._graph.node):
            self._model.opset_import.append(helper.make_opsetid(_ML_DOMAIN, _OPSETS[_ML_DOMAIN]))
        return bytes(self._model.SerializeToString())

    def _new_value(self, dtype: DTypeLike) -> "Value":
        return Value(self, self._claim(f"thalweg/{next(self._numbers)}"), np.dtype(dtype))

    def _claim(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Numbers and arrays that meet it become constants of its type."""

    graph: Graph
    name: str
    dtype: np.dtype[Any]

    def apply(
        self, operator: str, *others: Any, gives: DTypeLike | None = None, **attributes: Any
    ) -> "Value":
        inputs = [self, *map(self._like, others)]
        return self.graph.node(operator, inputs, self.dtype if gives is None else gives, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.apply("Div", other)

    def __floordiv__(self, other: Any) -> "Value":
        return self.apply("Div", other).apply("Floor")

    def __mod__(self, other: Any) -> "Value":
        """With the sign of `other`, as in Python. ONNX's Mod has only C's rule for floats."""
        return self.apply("Sub", self // other * other)

    def __ge__(self, other: Any) -> "Value":
        return self.apply("GreaterOrEqual", other, gives=bool)

    def cast(self, dtype: DTypeLike) -> "Value":
        return self if self.dtype == dtype else self.apply("Cast", gives=dtype, to=_element_type(dtype))

    def clip(self, least: Any, most: Any) -> "Value":
        return self.apply("Max", least).apply("Min", most)

    def replace(self, condition: "Value", other: Any) -> "Value":
        """`other` where the condition holds, and this elsewhere."""
        return self.graph.node("Where", [condition, self._like(other), self], self.dtype)

    def columns(self, indices: Any) -> "Value":
        """`self[:, indices]`."""
        return self.apply("Gather", self.graph.constant(indices, np.int64), axis=1)

    def pick(self, table: Any, dtype: DTypeLike) -> "Value":
        """`table[self]`."""
        return self.graph.constant(table, dtype).apply("Gather", self)

    def reshape_rows(self, *row_shape: int) -> "Value":
        return self.apply("Reshape", self.graph.constant([0, *row_shape], np.int64))

    def encode_strings(self, codes: dict[str, int], default: int) -> "Value":
        return self.apply(
            "LabelEncoder",
            gives=np.int64,
            domain=_ML_DOMAIN,
            keys_strings=list(codes),
            values_int64s=list(codes.values()),
            default_int64=default,
        )

    def describe(self, row_shape: Sequence[int | str]) -> Any:
        return helper.make_tensor_value_info(self.name, _element_type(self.dtype), ["rows", *row_shape])

    def _like(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.graph.constant(other, self.dtype)


def side_by_side(matrices: Sequence[Value]) -> Value:
    return matrices[0].apply("Concat", *matrices[1:], axis=1)
