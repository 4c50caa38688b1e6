"""Files that people have, through the commands, in memory and streamed."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import thalweg
from thalweg.streaming import sample
from thalweg.tables import chunks

QUICK = "--members 1 --hidden 16 --epochs 20 --out m.thalweg"
EITHER_WAY = pytest.mark.parametrize("way", ["--no-stream", "--stream"])


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 300)


def write(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def schema():
    return thalweg.load("m.thalweg").model_.inputs.schema


def draws(rows=2000, most=100):
    return np.random.default_rng(0).integers(1, most, rows).tolist()


@EITHER_WAY
def test_a_german_row_is_predicted_alone_as_among_others(run, way):
    write(
        "a.csv", "Autos", "km;litres;price", *(f"{n}.000;{n % 3},5;{200 - n}.000" for n in draws()), "Summe;;"
    )
    notices = run(f"train a.csv --target price {QUICK} {way}").err
    assert "line 1 of a.csv, above" in notices
    assert "line 2003 of a.csv: totals" in notices
    write("one.csv", "km;litres;price", "80.000;2;120.000")
    write("more.csv", "km;litres", "80.000;2", ";", "900;1,5")
    alone, among = (run(f"predict m.thalweg {name}").frame["prediction"] for name in ("one.csv", "more.csv"))
    assert (len(among), alone[0]) == (3, pytest.approx(among[0], rel=1e-5))
    assert alone[0] == pytest.approx(120_000, rel=0.1)
    assert run("evaluate m.thalweg one.csv --json").json["mae"] < 12_000


@EITHER_WAY
def test_slips_and_gaps_among_sorted_labels(run, way):
    rows = [f"{n},{'large' if n > 50 else 'small'}" for n in sorted(draws(4000))]
    write("a.csv", "x,size", *rows, *["70,LARGE"] * 300, *["5,NA"] * 400, "9,", "oops,small")
    notices = run(f"train a.csv --target size {QUICK} {way}").err
    assert thalweg.load("m.thalweg").classes_.tolist() == ["large", "small"]
    for notice in ("Left out 401 ", "read 'LARGE' as 'large'", "'oops' (line 4703) as missing"):
        assert notice in notices
    write("later.csv", "x,size", "99,large.", "1,Small", "2,NA", "50,huge", "98,large")
    result = run("evaluate m.thalweg later.csv --json")
    assert (result.json["rows"], result.json["accuracy"]) == (4, 0.75)
    assert "1 of 4 rows have a class that training lacked" in result.err


@EITHER_WAY
def test_a_headerless_file_is_read_by_position(run, way):
    write("a.data", *(f"{2 * n}  {n}  {n % 7}" for n in draws()))
    assert "no column names" in run(f"train a.data --target column_1 {QUICK} {way}").err
    write("b.data", "10 3", "90 6")
    assert run("predict m.thalweg b.data").frame["prediction"].to_list() == pytest.approx([20, 180], abs=15)
    assert len(run("predict m.thalweg a.data").frame) == 2000
    run(f"train a.data --header --target {2 * draws()[0]} {QUICK} {way}")
    assert schema().has_names


@EITHER_WAY
def test_the_sheet_and_the_date_order_can_be_chosen(run, way):
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name in ("Old", "New"):
            sheet = book.add_worksheet(name)
            sheet.write_column("A1", [name, *(f"{n % 12 + 1}/{n % 11 + 2}/2024" for n in draws(50))])
            sheet.write_column("B1", ["y", *draws(50)])
    line = f"train a.xlsx --target y --sheet New {QUICK} {way}"
    assert "--date-order" in run(line, fails=True).err
    run(f"{line} --date-order day-first")
    assert schema().columns[0].description == "date, day first"
    assert "Read sheet 'New'" in run("predict m.thalweg a.xlsx").err
    write("b.csv", "New", "1/12/2024", "12/25/2024")
    assert "line 3" in run("predict m.thalweg b.csv", fails=True).err
    assert len(run("predict m.thalweg b.csv --date-order month-first").frame) == 2


@EITHER_WAY
def test_partition_columns_are_inputs(run, way):
    for region, shift in [("EU", 0), ("US", 500)]:
        Path(f"hive/region={region}").mkdir(parents=True)
        frame = pl.DataFrame({"x": draws(1000)}).with_columns(y=pl.col("x") + shift)
        frame.write_parquet(f"hive/region={region}/0.parquet")
    write("hive/notes.txt", "")
    assert "Skipped 'notes.txt'" in run(f"train hive --target y {QUICK} {way}").err
    assert run("evaluate m.thalweg hive --json").json["r2"] > 0.95


def test_streaming_learns_the_columns_that_memory_does(run, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_SHOWN_LEVELS", 50)
    rows = [
        f"{at},s{n},{10_000 + n % 300},1/2/2024,{at * 37 % 1009 / 4},{n % 5}.5"
        for at, n in enumerate(draws(4000, 1500))
    ]
    write(
        "a.csv",
        "line,shop,zip,day,size,y",
        *rows,
        "4000,s1,10001,13/2/2024,<5,1",
        "4001,s1,10001,soon,n.d.,1",
    )
    found = []
    for way in ("--no-stream", "--stream"):
        run(f"train a.csv --target y {QUICK} --epochs 1 {way}")
        inputs = thalweg.load("m.thalweg").model_.inputs
        found.append((inputs.schema.of_sample(), inputs.features.level_counts.tolist()))
    assert found[0] == found[1]
    assert [column.kind for column in found[0][0].columns] == [
        "ignore",
        "category",
        "category",
        "date",
        "number",
    ]
    assert found[0][1][0] > 1000
