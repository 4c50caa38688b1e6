"""A model's parts to and from the JSON and the named arrays of a model file."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.state import State
from thalweg._format.container import Contents
from thalweg._training.history import History

_Record = TypeVar("_Record")
_Counter = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]  # It must fit a kernel's integers.


class _StateRecord(msgspec.Struct):
    architecture: Architecture
    dtype: str
    seed: _Counter
    family: str
    steps: _Counter
    epochs: _Counter


def pack(record: Any, tensors: dict[str, Array]) -> Any:
    """Nested dataclasses in JSON's types. Their arrays and networks are added to `tensors`."""

    def stand_in(value: Any) -> Any:
        name = str(len(tensors))
        if isinstance(value, State):
            settings, arrays = state_to_contents(value, f"{name}.")
            tensors.update(arrays)
            return {"prefix": f"{name}.", **settings}
        if isinstance(value, np.ndarray):
            tensors[name] = value
            return name
        return value.item()

    return msgspec.to_builtins(record, enc_hook=stand_in)


def unpack(packed: Any, kind: type[_Record], tensors: Mapping[str, Array]) -> _Record:
    """The inverse of `pack`, with every value checked against its annotation."""

    def fetch(wanted: Any, stand_in: Any) -> Any:
        if wanted is State:
            return state_from_contents(stand_in, tensors, stand_in["prefix"])
        return tensors[stand_in]

    return msgspec.convert(packed, kind, dec_hook=fetch)


def history_from_json(described: Mapping[str, Any]) -> History:
    return unpack(described, History, {})


def _buffers(state: State) -> dict[str, Array]:
    """Every array of the state, by its name in a file."""
    flats = {"": state.parameters, **dict(zip(("first.", "second."), state.moments or (), strict=False))}
    return {
        prefix + name: view
        for prefix, flat in flats.items()
        for name, view in state.architecture.views(flat).items()
    }


def state_to_contents(state: State, prefix: str = "") -> Contents:
    dtype = state.parameters.dtype.name
    record = _StateRecord(state.architecture, dtype, state.seed, state.family, state.steps, state.epochs)
    return Contents(pack(record, {}), {prefix + name: view for name, view in _buffers(state).items()})


def state_from_contents(settings: Mapping[str, Any], tensors: Mapping[str, Array], prefix: str = "") -> State:
    record = unpack(settings, _StateRecord, {})
    dtype = checks.choose("dtype", record.dtype, checks.PRECISIONS)
    # Sizes are checked before anything is allocated on the metadata's word.
    for part in ("", "first.", "second.") if record.family else ("",):
        for name, shape in record.architecture.shapes.items():
            tensor = tensors[prefix + part + name]
            if (tensor.shape, tensor.dtype) != (shape, dtype):
                raise ValueError(f"{name} should be {dtype} {shape}, but is {tensor.dtype} {tensor.shape}")
    state = State(record.architecture, dtype, record.seed)
    if record.family:
        state.moments_for(record.family)
    state.steps, state.epochs = record.steps, record.epochs
    for name, view in _buffers(state).items():
        view[...] = tensors[prefix + name]
    return state
