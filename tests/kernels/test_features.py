"""The kernels between a table and its networks, against plain NumPy."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from thalweg._model.encoding.features import Features
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.encoding.statistics import place_in
from thalweg._model.encoding.trend import Trend
from thalweg._model.members.member import BLANK, columns_of
from thalweg._model.validation.drift import Expectations
from thalweg.tables import Schema, as_table
from thalweg.tables.schema import Encoded

ROWS = 301
LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "backwards with gaps": lambda cells: np.repeat(cells[::-1], 2, axis=1)[::-1, ::2],
    "other byte order": lambda cells: cells.astype(cells.dtype.newbyteorder()),
}


def cells(seed):
    """More numbers than a vector has lanes: with gaps, ties, two values, and digits that float32 lacks."""
    rng = np.random.default_rng(seed)
    numbers = rng.standard_normal((ROWS, 19))
    numbers[rng.random(ROWS) < 0.2, 1] = np.nan
    numbers[:, 2] = rng.poisson(1, ROWS)
    numbers[:, 3] = rng.integers(2, size=ROWS)
    numbers[:, 4] += 1e12
    return numbers, rng.integers([4, 40, 3], size=(ROWS, 3), dtype=np.int32)


@pytest.fixture
def features():
    learned = Features.learn(cells(0)[0], [4, 30, 3], np.random.default_rng(0))
    return dataclasses.replace(learned, straight=np.array([4, 1]))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_features_are_as_described(features, layout):
    numbers, codes = cells(1)
    numbers[:3, 0], numbers[3, 1], numbers[4, 5] = [1e300, -1.7e308, 50], 99, np.nan
    filled = np.where(np.isnan(numbers), features.medians, numbers)
    scaled = (filled.clip(-1e100, 1e100) - features.medians) / features.spreads
    curves = zip(filled.T[features.curved], features.breaks, features.places, strict=True)
    expected = np.column_stack(
        [
            scaled / np.sqrt(1 + (scaled / 3) ** 2),
            np.isnan(numbers[:, 1]),
            codes[:, [0, 0, 0, 2, 2]] == [1, 2, 3, 1, 2],
            *(np.interp(*curve) for curve in curves),
            np.where(codes[:, 1] < 30, codes[:, 1], 0),
            scaled[:, [4, 1]].clip(-6, 6),
        ]
    )
    assert_allclose(features.transform(layout(numbers), layout(codes)), expected, rtol=1e-6, atol=1e-7)


def test_a_table_with_no_usable_column_has_one_blank_feature():
    numbers, codes = np.empty((40, 0)), np.empty((40, 0), np.int32)
    x = Features.learn(numbers, [], np.random.default_rng(0)).transform(numbers, codes)
    assert_array_equal(x, np.zeros((40, 1)))


def test_cells_of_another_width_never_reach_a_kernel(features):
    numbers, codes = cells(1)
    for wrong in [(numbers[:, 1:], codes), (numbers, codes[:, 1:])]:
        with pytest.raises(ValueError, match="columns"):
            features.transform(*wrong)


def test_a_copy_of_used_features_points_at_its_own_arrays(features):
    expected = features.transform(*cells(1))
    copies = [copy.deepcopy(features), pickle.loads(pickle.dumps(features))]
    features.medians[:] = 7
    for each in copies:
        assert_array_equal(each.transform(*cells(1)), expected)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_fingerprints_round_as_model_files_expect(layout):
    numbers = np.c_[[0.5, 1.5, 2.5, -0.5, -1.5, 1e300, -1e300, np.nan], np.arange(8)]
    none = np.empty(0, np.int64)
    features = Features(np.zeros(2), np.full(2, 1e5), none, none, np.empty((0, 33)), np.empty((0, 33)), none)
    inputs = TableInputs(Schema.learn(as_table(numbers)), features)
    steps = np.c_[[0, 2, 2, 0, -2, 2**26, -(2**26), 2**26 + 1], np.arange(8)]
    prints = inputs.fingerprints(Encoded(layout(numbers), np.empty((8, 0), np.int32), np.empty((8, 0))))
    assert_array_equal(prints, steps @ inputs.fingerprint_multipliers)


@pytest.mark.parametrize("size", [0, 1, 2, 3, 64, 100])
@pytest.mark.parametrize("scale", [2**55 + 1, 0.25])
def test_places_are_those_of_equal_values(size, scale):
    known = (2 * np.arange(size) - size // 2 * 2) * scale
    values = np.arange(-110, 110) * scale
    values = np.append(values, [-0.0, np.nan, -np.nan, np.inf] if scale < 1 else known + 1)
    places = {value: place for place, value in enumerate(known.tolist(), 1)}
    assert place_in(known, values).tolist() == [places.get(value, 0) for value in values.tolist()]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_columns_are_taken_and_a_blank_one_is_zero(layout):
    x = cells(0)[0].astype(np.float32)
    assert_array_equal(columns_of(layout(x), np.array([BLANK, 18, 1])), np.c_[np.zeros(ROWS), x[:, [18, 1]]])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_trend_goes_on_for_one_more_range(layout):
    trend = Trend(np.array([1]), np.array([0.0]), np.array([2.0]), np.array([[[1.0, 2]], [[10, 20]]]))
    numbers = layout(np.c_[np.full(6, 9), [-5, -1, 1, np.nan, 3, 9]])
    within, beyond = trend.split(Encoded(numbers, np.empty((6, 0)), np.empty((6, 0))))
    assert_array_equal(within.numbers, np.c_[np.full(6, 9), [0, 0, 1, np.nan, 2, 2]])
    assert beyond.tolist() == [[-2, -4], [-1, -2], [0, 0], [0, 0], [10, 20], [20, 40]]
    assert numbers[0, 1] == -5
    with pytest.raises(ValueError, match="does not fit"):
        dataclasses.replace(trend, slopes=trend.slopes[:1])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_unusual_and_empty_cells_are_counted(layout):
    table = as_table(cells(0)[0][:, 5:8])
    schema = Schema.learn(table)
    encoded = schema.encode(table)
    numbers = encoded.numbers.copy()
    numbers[:100, 0], numbers[200:, 0], numbers[11:, 2] = -50, 50, np.nan
    found = Expectations.learn(schema, encoded, []).surprises(
        schema, encoded._replace(numbers=layout(numbers))
    )
    assert [(name, sentence.split(",")[0]) for name, sentence in found] == [
        (schema.names[0], "In 201 of 301 rows"),
        (schema.names[2], "In 290 of 301 rows"),
    ]
