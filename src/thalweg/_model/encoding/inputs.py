"""The two kinds of input that a model reads: a table's columns, or images."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._format import records
from thalweg._kernels.features import kernels, strided
from thalweg._model.encoding.bags import bag_prints
from thalweg._model.encoding.features import Features
from thalweg._model.encoding.statistics import Statistics
from thalweg._model.encoding.terms import Terms
from thalweg.tables.schema import Encoded, Schema
from thalweg.tables.table import as_table


def take_encoded(encoded: Encoded, rows: Array | slice) -> Encoded:
    return Encoded(encoded.numbers[rows], encoded.codes[rows], encoded.bags[rows])


def join_encoded(first: Encoded, second: Encoded) -> Encoded:
    return Encoded(
        np.vstack([first.numbers, second.numbers]),
        np.vstack([first.codes, second.codes]),
        np.vstack([first.bags, second.bags]),
    )


@dataclasses.dataclass(frozen=True, eq=False)
class TableInputs:
    """A row of features is the columns' own, then those of the terms, and then the target statistics."""

    schema: Schema
    features: Features
    statistics: Statistics | None = None
    terms: Terms | None = None

    @functools.cached_property
    def width(self) -> int:
        return self.features.width + self.terms_width + (self.statistics.width if self.statistics else 0)

    @property
    def terms_width(self) -> int:
        return self.terms.width if self.terms else 0

    def encode(self, data: Any) -> Encoded:
        return self.schema.encode(as_table(data))

    def features_of(self, encoded: Encoded) -> Array:
        start, end = self.features.width, self.features.width + self.terms_width
        x = self.features.transform(encoded.numbers, encoded.codes, spare=self.width - start)
        if self.terms:
            x[:, start:end] = self.terms.transform(encoded.bags)
        if self.statistics:
            x[:, end:] = self.statistics.transform(encoded)
        return x

    def fingerprints(self, encoded: Encoded) -> Array:
        """A whole number for each row, which is the same for its copies and almost surely for no other."""
        prints, features = np.zeros(len(encoded.numbers), np.int64), self.features
        numbers = strided(encoded.numbers, checks.FLOAT64, len(features.medians))
        kernels().add_fingerprints(
            features.scales, *numbers, len(prints), self.fingerprint_multipliers, prints
        )
        multipliers = iter(self.fingerprint_multipliers[len(features.medians) :])
        for codes in encoded.codes.T:
            prints += codes.astype(np.int64) * next(multipliers)
        for cells in encoded.bags.T:
            prints += bag_prints(cells) * next(multipliers)  # It may wrap round.
        return prints

    @functools.cached_property
    def fingerprint_multipliers(self) -> Array:
        """As if at random, but by a rule of our own, as model files depend on them."""
        count = len(self.features.medians) + len(self.features.level_counts) + len(self.schema.bag_columns)
        return np.array([pow(48271, power + 3, 2**35 - 31) for power in range(count)], np.int64)

    def pack(self, tensors: dict[str, Array]) -> dict[str, Any]:
        learned = {"features": self.features, "statistics": self.statistics, "terms": self.terms}
        return {"schema": self.schema.to_json(), **records.pack(learned, tensors)}


@dataclasses.dataclass(frozen=True)
class ImageInputs:
    """Arrays of one shape whose values share a unit, and so are all shifted and scaled alike."""

    shape: tuple[int, ...]
    centre: float
    scale: float

    def __post_init__(self) -> None:
        checks.whole_number("An image's side", min(self.shape, default=1))
        checks.number("scale", self.scale, positive=True)

    @classmethod
    def learn(cls, images: Array) -> Self:
        sample = images[:: len(images) // 2000 + 1]
        checks.require_within("The images", sample, checks.FLOAT32)
        return cls(images.shape[1:], float(sample.mean(dtype=float)), float(sample.std(dtype=float)) or 1.0)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def encode(self, data: Any) -> Encoded:
        """The images as rows of numbers, in their own type."""
        images = checks.as_numbers("The images", data)
        if images.shape[1:] not in (self.shape, (self.width,)):
            raise ValueError(f"This model reads images of shape {self.shape}, not {images.shape[1:]}.")
        none = (len(images), 0)
        return Encoded(
            images.reshape(len(images), self.width), np.empty(none, np.int32), np.empty(none, object)
        )

    def features_of(self, encoded: Encoded) -> Array:
        x = np.subtract(encoded.numbers, self.centre, dtype=np.float32, order="C")
        x /= self.scale
        return np.asarray(x)

    def pack(self, tensors: dict[str, Array]) -> dict[str, Any]:
        return {"images": records.pack(self, tensors)}


Inputs = TableInputs | ImageInputs


def unpack_inputs(record: Mapping[str, Any], tensors: Mapping[str, Array]) -> Inputs:
    if "images" in record:
        return records.unpack(record["images"], ImageInputs, tensors)
    schema = Schema.from_json(record["schema"])
    features = records.unpack(record["features"], Features, tensors)
    features.check(len(schema.number_names), schema.level_counts)
    statistics, terms = record.get("statistics"), record.get("terms")
    terms = terms and records.unpack(terms, Terms, tensors)
    if len(terms.vocabularies if terms else ()) != len(schema.bag_columns):
        raise ValueError("the terms do not fit the columns")
    return TableInputs(
        schema, features, statistics and records.unpack(statistics, Statistics, tensors), terms
    )
