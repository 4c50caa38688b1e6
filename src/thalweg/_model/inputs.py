"""The two kinds of input that a model reads: a table's columns, or images."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._format import records
from thalweg._model.features import Features
from thalweg._settings import Settings
from thalweg.tables.schema import Schema
from thalweg.tables.table import Table, as_table


@dataclasses.dataclass(frozen=True, eq=False)
class TableInputs:
    schema: Schema
    features: Features

    @classmethod
    def learn(
        cls, table: Table, settings: Settings, rng: np.random.Generator, *, is_sample: bool = False
    ) -> tuple[Self, Array]:
        """What the training rows show, and their features."""
        schema = Schema.learn(table, kinds=settings.column_kinds, date_order=settings.date_order)
        encoded = schema.encode(table)
        features = Features.learn(*encoded, rng)
        return cls(schema.of_sample() if is_sample else schema, features), features.transform(*encoded)

    @property
    def width(self) -> int:
        return self.features.width

    def transform(self, data: Any) -> Array:
        return self.features.transform(*self.schema.encode(as_table(data)))

    def groups(self) -> dict[str, Array]:
        """The features that come from each of the table's columns."""
        names = np.array([*self.schema.number_sources, *self.schema.category_names, None])[
            self.features.sources
        ]
        return {column.name: np.flatnonzero(names == column.name) for column in self.schema.columns}

    def pack(self, tensors: dict[str, Array]) -> dict[str, Any]:
        return {"schema": self.schema.to_json(), "features": records.pack(self.features, tensors)}


@dataclasses.dataclass(frozen=True)
class ImageInputs:
    """Arrays of one shape whose values share a unit, and so are all shifted and scaled alike."""

    shape: tuple[int, ...]
    centre: float
    scale: float

    @classmethod
    def learn(cls, images: Array) -> tuple[Self, Array]:
        sample = images[:: len(images) // 2000 + 1]
        checks.require_within("The images", sample, checks.FLOAT32)
        inputs = cls(images.shape[1:], float(sample.mean(dtype=float)), float(sample.std(dtype=float)) or 1.0)
        return inputs, inputs.transform(images)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def transform(self, data: Any) -> Array:
        images = checks.as_numbers("The images", data)
        if images.shape[1:] not in (self.shape, (self.width,)):
            raise ValueError(f"This model reads images of shape {self.shape}, not {images.shape[1:]}.")
        x = np.subtract(images.reshape(len(images), self.width), self.centre, dtype=np.float32, order="C")
        x /= self.scale
        return np.asarray(x)

    def groups(self) -> dict[str, Array]:
        return {}

    def pack(self, tensors: dict[str, Array]) -> dict[str, Any]:
        return {"images": records.pack(self, tensors)}

    def __post_init__(self) -> None:
        checks.whole_number("An image's side", min(self.shape, default=1))
        checks.number("scale", self.scale, positive=True)


Inputs = TableInputs | ImageInputs


def unpack_inputs(record: Mapping[str, Any], tensors: Mapping[str, Array]) -> Inputs:
    if "images" in record:
        return records.unpack(record["images"], ImageInputs, tensors)
    schema, features = (
        Schema.from_json(record["schema"]),
        records.unpack(record["features"], Features, tensors),
    )
    features.check(len(schema.number_names), schema.level_counts)
    return TableInputs(schema, features)
