"""A row is read alike alone and among others, and a frame as its files are."""

import tempfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from thalweg.tables import Schema, as_table, read_table

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
CENTS = st.integers(-(10**9), 10**9).map(lambda cents: cents / 100)
THOUSANDS = st.integers(1, 999).map(lambda count: count * 1000)
DAYS = st.dates(date(1990, 1, 1), date(2040, 1, 1))
WORDS = st.sampled_from(["red", "Dark blue", "Average", "Total", "Köln", 'a "b"', "x, y", "24B"])
SWAPPED = str.maketrans(",.", ".,")
WRITTEN = [
    (CENTS | THOUSANDS).map("{:,}".format),
    (CENTS | THOUSANDS).map(lambda number: f"{number:,}".translate(SWAPPED)),
    CENTS.map("${:,.2f}".format) | st.just("n/a"),
    st.integers(0, 99).map("{}%".format) | st.sampled_from(["90%", "#DIV/0!"]),
    DAYS.map("{:%d/%m/%Y}".format),
    DAYS.map("{:%m/%d/%Y}".format),
    WORDS,
]
STORED = [
    CENTS,
    st.integers(1, 10**6).map(lambda digits: float(f"{digits}e-17")),
    st.integers(-(10**6), 10**6),
    st.booleans(),
    DAYS,
    st.datetimes(datetime(1990, 1, 1), datetime(2040, 1, 1)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
    WORDS,
]


@st.composite
def frames(draw, kinds, gaps):
    chosen, rows = draw(st.lists(st.sampled_from(kinds), min_size=2, max_size=4)), draw(st.integers(6, 12))
    columns = {
        f"c{at}": draw(st.lists(cells | gaps if at else cells, min_size=rows, max_size=rows))
        for at, cells in enumerate(chosen)
    }
    return pd.DataFrame(columns, dtype=object).convert_dtypes()


@settings(SEEDED, max_examples=30)
@given(frames(WRITTEN, st.just("")), st.sampled_from(",;\t"))
def test_any_row_is_encoded_alike_alone_and_among_others(frame, separator):
    with tempfile.TemporaryDirectory() as folder:

        def saved(rows, *options):
            rows.to_csv(path := Path(folder, "a.csv"), sep=separator, index=False)
            return read_table(path, *options)

        try:
            schema = Schema.learn(saved(frame))
        except ValueError as error:
            assert "say which" in str(error) or "disagree" in str(error)  # noqa: PT017
            return
        options = schema.read_options()
        together = schema.encode(saved(frame, options))
        assert len(together.numbers) == len(frame)
        for row in range(len(frame)):
            try:
                alone = schema.encode(saved(frame[row : row + 1], options))
            except ValueError as error:
                assert "say which" in str(error)  # noqa: PT017
                continue
            np.testing.assert_equal(tuple(alone), tuple(part[row : row + 1] for part in together))


@settings(SEEDED, max_examples=30)
@given(frames(STORED, st.none()))
def test_a_frame_and_its_files_give_the_same_encoding(frame):
    schema = Schema.learn(as_table(frame))
    with tempfile.TemporaryDirectory() as folder:
        for suffix, save in [("csv", frame.to_csv), ("parquet", frame.to_parquet), ("xlsx", frame.to_excel)]:
            save(path := Path(folder, f"a.{suffix}"), index=False)
            table = read_table(path, schema.read_options())
            for learned in (schema, Schema.learn(table)):
                np.testing.assert_equal(tuple(learned.encode(table)), tuple(schema.encode(as_table(frame))))
