"""Frames and arrays, matching columns, and saving."""

import json
import pickle
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from thalweg.tables.read import read_table
from thalweg.tables.schema import Schema
from thalweg.tables.table import as_table

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
SCHEMA = Schema.learn(read_table(PENGUINS))
FRAME = pd.read_csv(PENGUINS)
FORMS = {
    "pandas": FRAME,
    "nullable": FRAME.convert_dtypes(),
    "objects": FRAME.astype(object),
    "categorical": FRAME.astype({"sex": "category", "year": "category"}),
    "reordered": FRAME.iloc[:, ::-1].rename(columns=str.upper).assign(extra=[[1]] * len(FRAME)),
    "polars": pl.read_csv(PENGUINS),
    "lazy": pl.scan_csv(PENGUINS),
    "array": FRAME.to_numpy(),
    "rows": FRAME.to_numpy().tolist(),
    "records": FRAME.to_dict("records"),
}


@pytest.mark.parametrize("rows", [4, 344])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_encodes_alike(form, rows):
    numbers, codes = SCHEMA.encode(as_table(FORMS[form][:rows]))
    np.testing.assert_array_equal(numbers, FRAME.select_dtypes("number")[:rows])
    assert codes[:4].tolist() == [[1, 3, 1], [1, 3, 2], [1, 3, 2], [1, 3, 3]]
    np.testing.assert_array_equal(codes, SCHEMA.encode(read_table(PENGUINS)).codes[:rows])
    assert (numbers.dtype, codes.dtype) == (np.float64, np.int32)


def test_descriptions():
    described = {column.name: column.description for column in SCHEMA.columns}
    assert described["body_mass_g"] == "number, 2 missing"
    assert described["sex"] == "category, 2 levels, 11 missing"
    assert SCHEMA.level_counts == [4, 4, 4]


def test_stored_dates_durations_and_booleans():
    moments = pd.Series([datetime(1970, 1, 2, 7), datetime(1970, 1, 9, 7), None])
    frame = pd.DataFrame(
        {
            "when": moments.dt.tz_localize("Etc/GMT-1"),
            "wait": pd.to_timedelta([1, 2, None], unit="min"),
            "flag": pd.array([True, False, None]),
        }
    )
    table = as_table(frame)
    expected = [[1.25, 2, 60, 1], [8.25, 9, 120, 0], [np.nan] * 4]
    np.testing.assert_array_equal(Schema.learn(table).encode(table).numbers, expected)


@pytest.mark.parametrize("repeats", [1, 50])
def test_numbers_as_categories_match_across_types(repeats):
    schema = Schema.learn(as_table([[5], [5], [3], [None]] * repeats), kinds={"x0": "category"})
    codes = schema.encode(as_table(np.array([[3.0], [np.nan], [5.0], [4.0]] * repeats))).codes
    assert codes[:, 0].tolist() == [3, 2, 1, 0] * repeats


def test_arrays_go_by_position():
    schema = Schema.learn(as_table(np.array([[1, 9, 2], [3, 9, 4]])))
    assert schema.encode(as_table(np.float32([[5, 0, 6]]))).numbers.tolist() == [[5, 6]]
    assert schema.encode(as_table(pl.DataFrame({"c": [5], "b": [0], "a": [6]}))).numbers.tolist() == [[5, 6]]
    with pytest.raises(ValueError, match="has 4 columns, but 3 are expected"):
        schema.encode(as_table(np.ones((1, 4))))
    assert np.isnan(schema.encode(as_table(np.array([[1, 1, np.inf]]))).numbers[0, 1])


def test_an_absent_column_is_named_with_its_nearest():
    with pytest.raises(ValueError, match="no column 'island'; the nearest names are 'isand'"):
        SCHEMA.encode(as_table(FRAME.rename(columns={"island": "isand"})))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones(3), "2-D"),
        ([[1, 2], [3]], "row 1 has 1"),
        ("a.csv", "not str"),
        (np.array([[1j]]), "Complex"),
    ],
)
def test_what_is_no_table(data, message):
    with pytest.raises(ValueError, match=message):
        as_table(data)


def test_round_trips(read):
    schema = Schema.learn(read("a,b,c,d\n$1,x,31/01/2024,1\n$2,,01/02/2024,1\n"))
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema
    assert pickle.loads(pickle.dumps(schema)) == schema


@pytest.mark.parametrize(
    "damage",
    [{"kind": "colour"}, {"levels": "abc"}, {"levels": [[]]}, {"parts": ["moon"]}, {"name": "sex"}, {"x": 1}],
)
def test_damaged_json_is_refused(damage):
    record = SCHEMA.to_json()
    record["columns"][0] |= damage
    with pytest.raises(ValueError, match="column"):
        Schema.from_json(record)
