"""The model file: safetensors, with versioned JSON metadata and a checksum. Reading one runs no code."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from thalweg._base.atomic import write_atomically
from thalweg._base.checks import Array

FORMAT_VERSION = 1
FilePath = str | os.PathLike[str]
# A tensor of a type that NumPy lacks gives TypeError, AttributeError or ValueError.
_UNREADABLE = (safetensors.SafetensorError, KeyError, TypeError, AttributeError, ValueError, RecursionError)


class Contents(NamedTuple):
    """A model as JSON-safe settings and named arrays."""

    settings: dict[str, Any]
    tensors: dict[str, Array]


def _checksum(metadata: str, tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(metadata.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()


def write(path: FilePath, kind: str, contents: Contents) -> None:
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in contents.tensors.items()}
    described = {"format": FORMAT_VERSION, "kind": kind, "settings": contents.settings}
    metadata = json.dumps(described, default=lambda number: number.item())
    # One entry, as safetensors orders several at random and equal models should give equal files.
    write_atomically(
        path, safetensors.numpy.save(tensors, {"thalweg": f"{_checksum(metadata, tensors)} {metadata}"})
    )


def read(path: FilePath) -> tuple[str, Contents]:
    """The kind of model and its contents."""
    with open(path, "rb"):  # For Python's own message about a missing or unreadable file.
        pass
    try:
        with safetensors.safe_open(path, "numpy") as file:
            checksum, metadata = (file.metadata() or {})["thalweg"].split(" ", 1)
            described = json.loads(metadata)
            if (version := described["format"]) > FORMAT_VERSION:
                raise _Newer(
                    f"{path} has model format {version}, and this thalweg reads up to {FORMAT_VERSION}. "
                    "Upgrade thalweg."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            kind, settings = described["kind"], described["settings"]
            is_whole = checksum == _checksum(metadata, tensors)
    except _Newer:
        raise
    except _UNREADABLE as error:
        raise ValueError(f"{path} is not a thalweg model, or it is cut short ({error}).") from None
    if not is_whole:
        raise ValueError(f"{path} is damaged or was altered: its checksum does not match.")
    return kind, Contents(settings, tensors)


class _Newer(ValueError):
    pass
