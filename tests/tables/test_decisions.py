"""Training decides how each column is read, says what it did, and keeps only what the model needs."""

import json
import os
import subprocess
import sys
import tracemalloc
from datetime import time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from thalweg.tables import (
    ReadOptions,
    Schema,
    as_table,
    guess_task,
    label_notices,
    match_labels,
    missing_targets,
    read_labels,
    read_table,
    read_target,
)

NAN = np.nan
MEASURED = [str(number / 4) for number in range(40)]
RNG = np.random.default_rng(0)


def stored(schema):
    return Schema.from_json(json.loads(json.dumps(schema.to_json())))


def described(**columns):
    return [column.description for column in Schema.learn(as_table(pd.DataFrame(columns))).columns]


def test_the_decimal_mark_of_training_holds_for_a_single_row(read):
    german = stored(Schema.learn(read("km;litres\n214.000;2,5\n950;5\n")))
    assert german.encode(read("km;litres\n180.000;5\n")).numbers.tolist() == [[180_000, 5]]
    english = stored(Schema.learn(read('km,litres\n"214,274",2\n950,5\n')))
    assert english.encode(read("km;litres\n180,000;5\n")).numbers.tolist() == [[180_000, 5]]


def test_a_file_with_the_other_mark_is_read_only_where_nothing_is_in_doubt(read, tmp_path):
    schema = Schema.learn(read("km,litres\n214000,2.5\n950,5\n"))
    assert schema.encode(read("km;litres\n180;1,5\n")).numbers.tolist() == [[180, 1.5]]
    with pytest.raises(ValueError, match=r"line 3, column 'km': '180\.000' would be read .* --decimal"):
        schema.encode(read("km;litres\n7;1,5\n180.000;5\n"))
    later = read_table(tmp_path / "data.csv", ReadOptions(decimal=","))
    assert schema.encode(later).numbers.tolist() == [[7, 1.5], [180_000, 5]]


def test_the_date_order_of_training_holds(column):
    schema = stored(Schema.learn(column(["29/04/2024", "01/02/2024"])))
    with pytest.raises(ValueError, match="line 3, column 'a': '12/25/2024' does not have the day first"):
        schema.encode(column(["01/12/2024", "12/25/2024"]))


@pytest.mark.parametrize(
    ("cells", "order"), [(["1/1/1970", "2/1/1970"], "month"), (["1/1/70", "1/2/70"], "day")]
)
def test_dates_always_with_a_1_are_months(column, cells, order):
    schema = Schema.learn(column(cells))
    assert schema.encode(column(cells)).numbers[:, 0].tolist() == [0, 31]
    assert schema.columns[0].description == f"date, {order} first"


def test_every_ambiguous_column_is_named_at_once(read):
    table = read("a;b;c\n01/02/1970;03/04/1970;1\n03/02/1970;04/03/1970;2\n")
    with pytest.raises(ValueError, match=r"column 'a'.*--date-order.*\n.*column 'b'.*--date-order"):
        Schema.learn(table)
    assert Schema.learn(table, date_order="day-first").encode(table).numbers[0, 0] == 31
    assert Schema.learn(table, date_order="month-first").encode(table).numbers[0, 0] == 1


@pytest.mark.parametrize(
    ("cells", "expected", "notice"),
    [
        (["90+", "<0.1", "≥ 5"], [90, 0.1, 5], "3 cells such as '90+' (line 42) as the bound."),
        (["#DIV/0!", "inf", "-Infinity"], [NAN] * 3, "3 cells such as '#DIV/0!' (line 42) as missing."),
        (["<1", "oops"], [1, NAN], "'<1' (line 42) as the bound and 'oops' (line 43) as missing."),
        (["unknown"] * 90, [NAN] * 90, "90 cells such as 'unknown' (line 42) as missing."),
    ],
)
def test_bounds_errors_and_stray_words_among_numbers(column, cells, expected, notice):
    table = column(MEASURED + cells)
    schema = Schema.learn(table)
    np.testing.assert_array_equal(stored(schema).encode(table).numbers[40:, 0], expected)
    assert schema.notices == (f"In column 'a', read {notice}",)


def test_a_word_is_refused_where_training_had_none(column):
    schema = Schema.learn(column(MEASURED))
    np.testing.assert_array_equal(schema.encode(column(["#REF!", "<2"])).numbers[:, 0], [NAN, 2])
    with pytest.raises(ValueError, match="line 3, column 'a': 'oops' is not a number"):
        schema.encode(column(["1", "oops"]))


@pytest.mark.parametrize(
    "cells",
    [
        ["1Story", "2Story", "1.5Fin", "2.5Unf", "SLvl"],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCF"],
        [*map(str, range(400, 480)), "250.83", "E909", "E885", "V57"],
        [*map(str, range(35_000, 35_200)), "35749-1234"],
        [*map(str, range(35_000, 35_200)), "00501"],
        [*"3456" * 100, "rotary"],
    ],
    ids=range(6),
)
def test_codes_with_digits_are_categories(column, cells):
    assert Schema.learn(column(cells * 2)).category_names == ["a"]


def test_postcodes_are_categories_and_match_without_their_zeros(read):
    codes = RNG.integers(10_000, 10_030, 100)
    assert [each[:8] for each in described(zip_code=codes, PostalCode=codes, zipper=codes)] == [
        "category",
        "category",
        "number",
    ]
    schema = Schema.learn(read("zip\n00501\n00501\n10001\n"))
    assert schema.encode(as_table(pd.DataFrame({"zip": [10001, 501]}))).codes[:, 0].tolist() == [2, 1]


def test_repeated_numbers_of_people_are_categories():
    ids = RNG.permutation(100) // 4
    assert described(patientId=ids, visits=ids) == ["category, 25 levels", "number"]


def test_a_row_counter_is_ignored_but_time_and_a_sole_input_are_not():
    rows, noise = np.arange(60), RNG.normal(size=60)
    thinned = np.delete(np.arange(1, 64), [5, 20, 21])
    assert described(line=rows + 1, kept=thinned, x=noise)[:2] == ["ignored: row counter"] * 2
    assert described(**{"S.No": RNG.permutation(60), "x": noise})[0] == "ignored: identifier"
    kept = described(year=rows + 1, t=rows, dayOfStudy=rows, celsius=rows + 20, wave=rows % 30, dose=rows * 5)
    assert kept == ["number"] * 6
    assert described(x=rows) == ["number"]


@pytest.mark.parametrize("name", [None, "key"])
def test_a_stored_index_is_ignored(read, name):
    frame = pd.DataFrame({"x": RNG.normal(size=9)}, index=pd.Index(RNG.permutation(99)[:9], name=name))
    assert (
        Schema.learn(read(frame.to_parquet(), "a.parquet")).columns[1].description == "ignored: stored index"
    )


def test_a_schema_holds_no_cell_that_the_model_does_not_use():
    frame = {
        "account": [f"ACC-{row}" for row in range(120)],
        "email": [f"user{row % 111}@example.org" for row in range(120)],
        "dropped": ["secret", "other"] * 60,
        "size": [*MEASURED * 3][:-1] + ["confidential"],  # noqa: RUF005
    }
    schema = Schema.learn(as_table(pd.DataFrame(frame)), kinds={"dropped": "ignore"})
    record = json.dumps(schema.to_json())
    assert record.count("@example.org") == 9
    assert not any(word in record for word in ("ACC-", "secret", "confidential"))
    assert schema.columns[1].description == "category, 111 levels"


def test_a_thousand_is_not_one(column):
    table = column(["1", "1,000", "10", "10,000", "1.0"] * 3)
    assert set(read_labels(table, "a")) == {"1", "1,000", "10", "10,000"}
    assert match_labels([1000, 1], ["1", "1,000"]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("counts", "classes", "gaps"),
    [
        ({"large": 56, "small": 50, "NA": 8, "LARGE": 4, "small.": 2}, {"large", "small"}, 8),
        ({"a": 30, "A": 20, "None": 1}, {"a", "A", "None"}, 0),
        ({"EU": 50, "AS": 50, "NA": 3}, {"EU", "AS", "NA"}, 0),
        ({"cat": 20, "dog": 20, "NA": 20, "#REF!": 20}, {"cat", "dog", "NA"}, 20),
    ],
)
def test_slips_and_gaps_among_labels(column, counts, classes, gaps):
    table = column([label for label, count in counts.items() for _ in range(count)])
    missing = missing_targets(table, "a")
    assert (set(read_labels(table.take(~missing), "a")), missing.sum()) == (classes, gaps)
    assert bool(label_notices(table, "a")) == ("LARGE" in counts)
    assert guess_task(table, "a") == "classes"


def test_several_targets_keep_their_gaps(read):
    np.testing.assert_array_equal(read_target(read("a,b\n1,\n2,3\n"), False), [[1, NAN], [2, 3]])
    assert read_target(read("a,b\nx,\ny,3\n"), True).tolist() == [["x", None], ["y", "3"]]


def test_one_long_label_costs_no_memory():
    table = as_table(pl.DataFrame({"y": ["a" * 2000, *["b", "c"] * 100_000]}))
    tracemalloc.start()
    try:
        assert match_labels(read_labels(table, "y"), ["b", "c", "a" * 2000])[:3].tolist() == [2, 0, 1]
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("repeats", [1, 40])
def test_arrow_and_python_types(repeats):
    batch = pa.record_batch(
        {
            "wait": [timedelta(minutes=1), timedelta(minutes=2)] * repeats,
            "at": [time(1), time(2, 30)] * repeats,
            "^a.*$": [0.5, 1.5] * repeats,
            "tags": [[1], [2, 3]] * repeats,
        }
    )
    for data in (batch, batch.to_pandas(types_mapper=pd.ArrowDtype), batch.to_pandas().drop(columns="tags")):
        schema = Schema.learn(as_table(data))
        assert schema.number_names == ["wait", "at", "^a.*$"]
        assert schema.encode(as_table(data)).numbers[:2].tolist() == [[60, 3600, 0.5], [120, 9000, 1.5]]
        assert schema.category_names == []


def test_levels_match_across_precisions_and_string_types():
    singles, doubles = (as_table(np.array([[0.1], [0.1], [0.7]], dtype)) for dtype in (np.float32, float))
    for training, later in [(singles, doubles), (doubles, singles)]:
        assert Schema.learn(training, kinds={0: "category"}).encode(later).codes[:, 0].tolist() == [1, 1, 2]
    strings = as_table(np.array([["a"], ["b"]], np.dtypes.StringDType()))
    assert Schema.learn(strings).columns[0].levels == ("a", "b")


FORKED = """
import os, signal, sys, threading, warnings
import numpy as np, pandas as pd, polars as pl
from thalweg.tables import Schema, as_table, read_table

warnings.simplefilter("ignore")
rows = np.arange(32_000)
frame = pd.DataFrame({
    "word": np.array(["a", None, "c"])[rows % 3], "level": pd.Categorical(rows % 5),
    "gaps": pd.array([1, None] * 16_000), "price": np.array(["1,5", "1.002,5", "NA"])[rows % 3],
    "day": np.array(["13/01/2024 10:30", "2024-02-01"])[rows % 2],
    "stamp": pd.to_datetime(rows, unit="D", utc=True),
    "mixed": np.array([1.5, "-", 2], object)[rows % 3], "zip": 1000 + rows % 7, "line": rows,
})
forms = [frame, frame.to_numpy(), pl.from_pandas(frame.drop(columns=["mixed", "level"]))]
expected = [Schema.learn(as_table(each)).encode(as_table(each)) for each in forms]
read_table(sys.argv[1])
if not (child := os.fork()):
    signal.alarm(60)
    for each, wanted in zip(forms, expected):
        table = as_table(each).take(rows)
        np.testing.assert_equal(tuple(Schema.learn(table).encode(table)), tuple(wanted))
    print(threading.active_count(), "thread")
    try:
        print(len(read_table(sys.argv[1])), "rows")
    except RuntimeError as error:
        print(error)
    sys.stdout.flush()
    os._exit(0)
os.waitpid(child, 0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_encodes_frames_and_does_not_hang_on_a_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("a\n1\n")
    ended = subprocess.run([sys.executable, "-c", FORKED, path], capture_output=True, text=True, check=True)
    assert ended.stdout.startswith("1 thread\n"), ended.stderr
    assert "1 rows" in ended.stdout or "it was forked" in ended.stdout


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$38,700", "$950"], [38_700, 950]),
        (["£1,200", "£300", "NA"], [1200, 300, NAN]),
        (["38,700", "1,950", "NA", None], [38_700, 1950, NAN, NAN]),
        (["950", *(f"{n},100" for n in range(1, 6))], [950, 1100, 2100, 3100, 4100, 5100]),
    ],
)
def test_a_currency_or_a_column_of_groups_settles_thousands(cells, expected):
    table = as_table(pl.DataFrame({"a": cells}))
    np.testing.assert_array_equal(stored(Schema.learn(table)).encode(table).numbers[:, 0], expected)


def test_a_comma_in_doubt_gets_a_remedy_that_the_caller_has(read):
    with pytest.raises(ValueError, match=r"'1,659' could .* --decimal, .* ReadOptions\(decimal="):
        Schema.learn(read("fuel;litres\n" + "".join(f"1,65{9 - n};{n}\n" for n in range(9))))
    for cells in (["R$ 5,199", "R$ 6"], ["€1,659", "€2"]):
        with pytest.raises(ValueError, match=r"thousands comma; convert the column to numbers first$"):
            described(a=cells)
