"""Checking a user's settings, and keeping them in a model file."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from thalweg import losses
from thalweg._base import checks
from thalweg._engine.layers.activations import ACTIVATIONS
from thalweg._engine.precision import Precision
from thalweg._engine.threads import check_jobs
from thalweg._model.members.monotonic import check_constraints
from thalweg._settings import Settings, declarations

MOST_MEMBERS = 1000


def _layers(name: str, sizes: Any) -> None:
    if np.ndim(sizes) != 1:
        raise ValueError(f"{name} must be a list such as (256, 128); got {sizes!r}.")
    for units in sizes:
        checks.whole_number(f"Each layer of {name}", units)


def _switch(name: str, value: Any) -> None:
    # scikit-learn's users write verbose=1.
    if not isinstance(value, int | np.integer | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


_CHECK_OF_FORM: dict[str, Callable[[str, Any], object]] = {
    "count": checks.whole_number,
    "counts": _layers,
    "whole": functools.partial(checks.whole_number, least=0),
    "positive": functools.partial(checks.number, positive=True),
    "amount": checks.number,
    "share": functools.partial(checks.number, below=1),
    "switch": _switch,
}


def check_settings(settings: Settings, called: Callable[[str], str] = str) -> None:
    """Refuse a bad setting. `called` gives the name under which the user knows it."""
    for name, declaration in declarations().items():
        value = getattr(settings, name)
        if name in ("n_jobs", "random_state") or (value is None and getattr(Settings, name) is None):
            continue
        if declaration.choices:
            checks.choose(called(name), value, dict.fromkeys(declaration.choices))
        elif declaration.form in _CHECK_OF_FORM:
            _CHECK_OF_FORM[declaration.form](called(name), value)
    checks.choose("activation", settings.activation or "relu", ACTIVATIONS)
    check_constraints(settings)
    Precision(settings.precision)
    check_jobs(settings.n_jobs)
    if (settings.members or 0) > MOST_MEMBERS:
        raise ValueError(f"The limit is {MOST_MEMBERS} members; got {settings.members}.")
    if settings.hidden is not None and (settings.width, settings.depth) != (None, None):
        raise ValueError(
            f"Give {called('hidden')}, or {called('width')} and {called('depth')}, but not both."
        )
    if settings.quantiles is not None and settings.loss not in (None, "quantile"):
        raise ValueError(f"{called('quantiles')} go with the loss quantile, not {settings.loss!r}.")
    chosen_loss(settings)


def chosen_loss(settings: Settings) -> losses.Loss | None:
    if settings.quantiles is not None:
        return losses.Quantile(settings.quantiles)
    return None if settings.loss is None else losses.get(settings.loss)


def settings_to_json(values: Mapping[str, Any]) -> dict[str, Any]:
    """Only what differs from the default, so that a file does not pin settings that its user never chose."""
    written = {name: _to_json(value) for name, value in values.items()}
    return {name: value for name, value in written.items() if value != getattr(Settings, name)}


def settings_from_json(record: Mapping[str, Any]) -> Settings:
    return dataclasses.replace(
        Settings(), **{name: _from_json(name, value) for name, value in record.items()}
    )


def _to_json(value: Any) -> Any:
    if isinstance(value, losses.Loss):
        return value.to_json()
    if isinstance(value, Mapping):
        return {"items": list(value.items())}  # JSON would turn the keys into text.
    if isinstance(value, np.random.RandomState):
        return None
    return value.tolist() if isinstance(value, np.ndarray) else value


def _from_json(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return losses.from_json(value) if name == "loss" else dict(value["items"])
    return tuple(value) if isinstance(value, list) else value
