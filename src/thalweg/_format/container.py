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
from thalweg._format.migrations import migrate

FORMAT_VERSION = 2
_LONGEST_METADATA = 2**24  # safetensors limits its header, so longer JSON is kept as a tensor of bytes.
_OVERFLOW = "metadata"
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


def to_bytes(kind: str, contents: Contents) -> bytes:
    """The file's content."""
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in contents.tensors.items()}
    described = {"format": FORMAT_VERSION, "kind": kind, "settings": contents.settings}
    metadata = json.dumps(described, default=lambda number: number.item())
    if len(metadata) > _LONGEST_METADATA:
        tensors[_OVERFLOW] = np.frombuffer(metadata.encode(), np.uint8)
        metadata = json.dumps({"format": FORMAT_VERSION})
    # One entry, as safetensors orders several at random and equal models should give equal files.
    return safetensors.numpy.save(tensors, {"thalweg": f"{_checksum(metadata, tensors)} {metadata}"})


def from_bytes(data: bytes, name: object = "The pickled model") -> tuple[str, Contents]:
    """The kind of model and its contents, brought up to the present format."""
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        checksum, metadata = header["__metadata__"]["thalweg"].split(" ", 1)
        described = json.loads(metadata)
        is_newer = (version := described["format"]) > FORMAT_VERSION
        tensors = {} if is_newer else safetensors.numpy.load(data)
        is_whole = checksum == _checksum(metadata, tensors)
        if is_whole:
            described = json.loads(tensors.pop(_OVERFLOW).tobytes()) if _OVERFLOW in tensors else described
            kind = described["kind"]
            settings = migrate(version, kind, described["settings"])
    except _UNREADABLE as error:
        raise ValueError(f"{name} is not a thalweg model, or it is cut short ({error}).") from None
    if is_newer:
        raise ValueError(
            f"{name} has model format {version}, and this thalweg reads up to {FORMAT_VERSION}. "
            "Upgrade thalweg."
        )
    if not is_whole:
        raise ValueError(f"{name} is damaged or was altered: its checksum does not match.")
    return kind, Contents(settings, tensors)


def write(path: FilePath, kind: str, contents: Contents) -> None:
    write_atomically(path, to_bytes(kind, contents))


def read(path: FilePath) -> tuple[str, Contents]:
    with open(path, "rb") as file:
        start = file.read(9)
        # A large file of another kind, given by mistake, is refused without being read.
        return from_bytes(start + file.read() if start.endswith(b"{") else start, path)
