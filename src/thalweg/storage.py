"""Opening a model file of any kind."""

import importlib
from typing import Any

from thalweg import modelfile

_CLASSES = {"network": ("network", "FNN")}


def load(path: modelfile.FilePath) -> Any:
    """The model that `save` or `thalweg train` wrote to `path`."""
    kind, contents = modelfile.read(path)
    try:
        module, name = _CLASSES[kind]
        return getattr(importlib.import_module(f"thalweg.{module}"), name).from_contents(contents)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} does not describe a model that thalweg can run: {error!r}") from None
