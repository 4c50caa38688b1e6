"""The two kinds of input that a model reads: a table's columns, or images."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._format.container import Contents
from thalweg._model.features import Features
from thalweg.tables.schema import Schema
from thalweg.tables.table import as_table


@dataclasses.dataclass(frozen=True, eq=False)
class TableInputs:
    schema: Schema
    features: Features

    @classmethod
    def learn(
        cls, data: Any, kinds: Mapping[str, str] | None, rng: np.random.Generator
    ) -> tuple[Self, Array]:
        """What the training rows show, and their features."""
        table = as_table(data)
        schema = Schema.learn(table, kinds=kinds)
        encoded = schema.encode(table)
        features = Features.learn(*encoded, rng)
        return cls(schema, features), features.transform(*encoded)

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

    def to_contents(self) -> Contents:
        tensors = {f"features.{name}": array for name, array in dataclasses.asdict(self.features).items()}
        return Contents({"schema": self.schema.to_json()}, tensors)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        schema = Schema.from_json(contents.settings["schema"])
        features = Features(
            *(contents.tensors[f"features.{field.name}"] for field in dataclasses.fields(Features))
        )
        features.check(len(schema.number_names), schema.level_counts)
        return cls(schema, features)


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

    def to_contents(self) -> Contents:
        return Contents({"images": dataclasses.asdict(self)}, {})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        described = contents.settings["images"]
        shape = tuple(checks.whole_number("An image's side", side) for side in described["shape"])
        return cls(
            shape, float(described["centre"]), checks.number("scale", described["scale"], positive=True)
        )


Inputs = TableInputs | ImageInputs
