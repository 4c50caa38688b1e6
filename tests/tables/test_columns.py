"""What columns of text are taken to mean."""

import numpy as np
import pytest

from thalweg.tables.schema import Schema
from thalweg.tables.table import as_table

NAN = np.nan
WHOLE = list(range(1000))


def encode(table, **options):
    return Schema.learn(table, **options).encode(table)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([*WHOLE, "1.5", "NA"], [*WHOLE, 1.5, NAN]),
        (["0.5", "", "0.5"], [0.5, NAN, 0.5]),
        (["1e-300", "2E+300"], [1e-300, 2e300]),
        (["TRUE", "false", "?"], [1, 0, NAN]),
        (["1,234", "5.5"], [1234, 5.5]),
        (["1,234", "5,5"], [1.234, 5.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1\u00a0234,5", "2"], [1234.5, 2]),
        (["−1", "(2)", "3-", "\uff14"], [-1, -2, -3, 4]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["12 kg", "7.5kg"], [12, 7.5]),
        ([0.25, 0.5] * 11_000, [0.25, 0.5] * 11_000),
    ],
)
def test_numbers(column, cells, expected):
    np.testing.assert_array_equal(encode(column(cells)).numbers[:, 0], expected)


def test_other_columns_settle_the_decimal_mark(read):
    assert encode(read("a;b\n3.750;1,5\n950;2,5\n")).numbers.tolist() == [[3750, 1.5], [950, 2.5]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{size} {'kg' if size % 2 else 'g'}" for size in range(20)], "line 3, column 'a': '1 kg'"),
        (["950", "1,234"], "line 3, .* decimal comma or a thousands comma"),
        (["01/02/2024", "03/04/2024"], "line 2, .* day or the month first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "line 4, .* does not have the day first"),
    ],
)
def test_doubt_is_never_settled_quietly(column, cells, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(column(cells))


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["red", "None", "NA", "007", "red"], ("red", "007", "NA", "None")),
        (["0", "1", "2", "3+"] * 5, ("0", "1", "2", "3+")),
        (["1st", "2nd", "3rd"], ("1st", "2nd", "3rd")),
        (["b", "", "a", "b"], ("b", "", "a")),
    ],
)
def test_levels(column, cells, levels):
    assert Schema.learn(column(cells)).columns[0].levels == levels


def test_unseen_and_missing_levels(column):
    later = column(["a", "new", "", "NA"])
    assert Schema.learn(column(["b", "b", "a"])).encode(later).codes[:, 0].tolist() == [2, 0, 0, 0]
    assert Schema.learn(column(["b", "", "a"])).encode(later).codes[:, 0].tolist() == [2, 0, 1, 1]


def test_many_levels():
    levels = np.random.default_rng(0).permutation(200_000) // 2
    table = as_table(np.char.add("shop", (levels + 100_000).astype(str))[:, None])
    schema = Schema.learn(table)
    assert schema.level_counts == [100_001]
    np.testing.assert_array_equal(schema.encode(table).codes[:, 0], levels + 1)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-03 18:00"],
        ["2024-01-31T00:00:00Z", "2024-02-03T20:30:00+02:30"],
        ["2024-01-31 00:00:00", "2024-02-03 18:00:00"] * 600,
        ["31/01/2024", "03/02/2024 18:00:00"],
        ["1/31/24 12:00 AM", "2/3/24 6:00 PM"],
        ["31.01.2024", "3.2.2024 18:00"],
        ["31 Jan 2024", "February 3, 2024 18:00"],
    ],
)
def test_dates(column, cells):
    assert encode(column(cells)).numbers[:2].tolist() == [[19753, 31, 2, 0], [19756.75, 34, 5, 18]]


def test_dates_keep_their_learned_order_and_drop_constant_parts(column):
    schema = Schema.learn(column(["13/01/1970", "20/01/1970", ""]))
    assert schema.number_names == ["a (days since 1970)", "a (day of year)"]
    assert schema.number_sources == ["a", "a"]
    numbers = schema.encode(column(["01/02/1970", ""])).numbers
    np.testing.assert_array_equal(numbers, [[31, 32], [NAN, NAN]])


def test_useless_columns_are_ignored_but_distinct_numbers_are_not(read):
    rows = "".join(f"{row},{row * 3},name{row},7,,{row % 2 == 0}\n" for row in range(30))
    table = read("userId,paid,name,seven,blank,even\n" + rows)
    assert [column.description for column in Schema.learn(table).columns] == [
        "ignored: identifier",
        "number",
        "ignored: identifier",
        "ignored: constant",
        "ignored: empty",
        "number, true or false",
    ]
    schema = Schema.learn(table, kinds={"USERID": "number", "paid": "category", "even": "ignore"})
    assert (schema.number_names, schema.category_names) == (["userId"], ["paid"])
    with pytest.raises(ValueError, match="cannot be a 'colour'"):
        Schema.learn(table, kinds={"name": "colour"})


def test_encoding_does_not_guess_again(column):
    assert Schema.learn(column(["a", "b", "7"])).encode(column(["7.0", "8"])).codes.tolist() == [[1], [0]]
    with pytest.raises(ValueError, match="line 2, column 'a': '2 lb' is not a number"):
        Schema.learn(column(["1 kg", "2 kg"])).encode(column(["2 lb"]))


def test_retyped_names_and_levels(read):
    schema = Schema.learn(read("home_town\nOslo\nOslo\nab\nAB\n"))
    codes = schema.encode(read("Home Town\nOSLO\nOslo.\nab\nAB\nAb\n")).codes
    assert codes[:, 0].tolist() == [1, 1, 3, 2, 0]
