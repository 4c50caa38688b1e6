import numpy as np
import polars as pl
import pytest

from thalweg._model.insight.importances import MOST_MEASURED, main_importances, permutation_importances
from thalweg.tables import Schema, as_table


def test_rises_are_those_of_theory_and_leave_the_data_alone(rng):
    x = rng.normal(size=(4000, 3))
    x.flags.writeable = False
    slopes, table = np.array([1, 2, 0]), as_table(x)

    def loss(encoded):
        return np.mean(((encoded.numbers - x) @ slopes) ** 2)

    rises = permutation_importances(Schema.learn(table), table, loss, 3, 0)
    assert list(rises) == ["x1", "x0", "x2"]
    assert list(rises.values()) == pytest.approx([8, 2, 0], rel=0.1)  # Twice the variance of each term.


def test_each_kind_of_column_is_shuffled_whole_and_alone(rng):
    days = np.datetime64("2020-01-01") + rng.integers(900, size=200)
    frame = {"same": [1] * 200, "day": days, "shop": rng.choice(list("abc"), 200), "size": rng.random(200)}
    table = as_table(pl.DataFrame(frame))
    schema = Schema.learn(table)
    original = schema.encode(table)
    intact = np.hstack([original.numbers, original.codes])

    def columns_changed(encoded):
        return (np.hstack([encoded.numbers, encoded.codes]) != intact).any(axis=0).sum()

    assert permutation_importances(schema, table, columns_changed, 1, 0) == {
        "day": 3,
        "shop": 1,
        "size": 1,
        "same": 0,
    }


@pytest.mark.parametrize("width", [65, 4000])
def test_the_main_columns_of_a_wide_table_are_found_at_a_bounded_cost(rng, width):
    x, slopes, cells = rng.normal(size=(1500, width)), np.full(width, 0.01), []
    main = rng.choice(width, 12, replace=False)
    slopes[main] = np.linspace(1, 3, 12)
    table, rows, y = as_table(x), np.arange(300, 1500), x @ slopes

    def loss(encoded, sample):
        cells.append(encoded.numbers.size)
        return np.mean((encoded.numbers @ slopes - y[rows[sample]]) ** 2)

    rises = main_importances(Schema.learn(table), table, rows, loss, 1, 0)
    assert set(list(rises)[:12]) == {f"x{column}" for column in main}
    assert len(rises) == MOST_MEASURED
    assert len(cells) < 350
    assert max(cells) <= 500_000
