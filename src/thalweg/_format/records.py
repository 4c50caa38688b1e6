"""A network's parts to and from the settings and arrays of a model file."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from thalweg import losses
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.state import State
from thalweg._format.container import Contents
from thalweg._training.history import Epoch, History


def loss_to_json(loss: losses.Loss) -> dict[str, Any]:
    settings = {"link": loss.link} if isinstance(loss, losses.Custom) else dataclasses.asdict(loss)
    return {"name": loss.name, **settings}


def loss_from_json(described: Mapping[str, Any]) -> losses.Loss:
    settings = {key: value for key, value in described.items() if key != "name"}
    if described["name"] == losses.Custom.name:
        return losses.Custom(None, **settings)
    return checks.choose("loss", described["name"], losses.LOSSES)(**settings)


def history_from_json(described: Mapping[str, Any]) -> History:
    epochs = [
        Epoch(int(number), float(loss), float(penalty), None if held is None else float(held), float(seconds))
        for number, loss, penalty, held, seconds in described["epochs"]
    ]
    return History(**{**described, "epochs": epochs})


def _counter(name: str, value: Any) -> int:
    if checks.whole_number(name, value, 0) >= 2**63:
        raise ValueError(f"{name} is too large for a kernel's integers")
    return int(value)


def _buffers(state: State) -> dict[str, Array]:
    """Every array of the state, by its name in a file."""
    flats = {"": state.parameters, **dict(zip(("first.", "second."), state.moments or (), strict=False))}
    return {
        prefix + name: view
        for prefix, flat in flats.items()
        for name, view in state.architecture.views(flat).items()
    }


def state_to_contents(state: State, prefix: str = "") -> Contents:
    settings = {
        "architecture": dataclasses.asdict(state.architecture),
        "dtype": state.parameters.dtype.name,
        **{name: getattr(state, name) for name in ("seed", "family", "steps", "epochs")},
    }
    return Contents(settings, {prefix + name: view for name, view in _buffers(state).items()})


def state_from_contents(settings: Mapping[str, Any], tensors: Mapping[str, Array], prefix: str = "") -> State:
    described = settings["architecture"]
    embedding = described["embedding"] and Embedding(**described["embedding"])
    architecture = Architecture(**{**described, "embedding": embedding})
    dtype = checks.choose("dtype", settings["dtype"], checks.PRECISIONS)
    # Sizes are checked before anything is allocated on the metadata's word.
    for part in ("", "first.", "second.") if settings["family"] else ("",):
        for name, shape in architecture.shapes.items():
            tensor = tensors[prefix + part + name]
            if (tensor.shape, tensor.dtype) != (shape, dtype):
                raise ValueError(f"{name} should be {dtype} {shape}, but is {tensor.dtype} {tensor.shape}")
    state = State(architecture, dtype, _counter("seed", settings["seed"]))
    if settings["family"]:
        state.moments_for(settings["family"])
    state.steps, state.epochs = (_counter(name, settings[name]) for name in ("steps", "epochs"))
    for name, view in _buffers(state).items():
        view[...] = tensors[prefix + name]
    return state
