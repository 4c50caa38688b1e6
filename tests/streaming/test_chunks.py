import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from sorted_rows import sorted_by_label
from thalweg.streaming import read_chunks
from thalweg.tables.chunks import Partition
from thalweg.tables.read import read_table

TEXT = "price;note\n" + "".join(
    f'{row},5;"two\nlines; ""café"" {row}"\n' + "\n" * (row % 700 == 0) for row in range(4000)
)
CONTENTS = {
    "plain": TEXT.encode(),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "gzip": gzip.compress(TEXT.encode()),
    "hint and no last line end": b"sep=;\n" + TEXT.encode()[:-1],
}


def assert_same_as_whole(chunks, path):
    whole = read_table(path)
    assert len(chunks) > 3
    assert pl.concat(chunk.to_polars() for chunk in chunks).equals(whole.to_polars())
    assert np.array_equal(np.concatenate([chunk.lines for chunk in chunks]), whole.lines)
    assert {chunk.decimal_mark for chunk in chunks} == {whole.decimal_mark}


@pytest.mark.parametrize("name", CONTENTS)
def test_chunks_are_read_as_the_whole_file_is(name):
    Path("data.csv").write_bytes(CONTENTS[name])
    assert_same_as_whole(list(read_chunks("data.csv")), "data.csv")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_partitions_hold_each_row_once_and_in_order(kind):
    path = f"data.{kind}"
    getattr(sorted_by_label(9001), f"write_{kind}")(path)
    partitions = Partition(path).split(5000)
    assert len(partitions) > 3
    assert_same_as_whole([chunk for partition in partitions for chunk in partition.chunks()], path)


@pytest.mark.parametrize(
    ("row", "fault"), [("1,2,3,4", "4 cells"), ("1,2", "2 of 3 cells"), ('1,"2,3', "a quote is not closed")]
)
def test_a_late_broken_row_is_named_by_its_line(row, fault):
    Path("data.csv").write_text("a,b,c\n" + "1,2,3\n" * 20_000 + f"{row}\n" + "1,2,3\n" * 50)
    with pytest.raises(ValueError, match=f"data.csv, line 20002: {fault}"):
        list(read_chunks("data.csv"))


def test_a_folder_gives_its_tables_in_order_of_name():
    Path("data/deep").mkdir(parents=True)
    with pytest.raises(ValueError, match="holds no file"):
        list(read_chunks("data"))
    for name in ("deep/b.csv", "a.csv", "Z.csv", "_draft.csv", ".hidden.csv", "notes.md"):
        Path("data", name).write_text("x,y\n1,2\n")
    sources = [Path(chunk.source).as_posix() for chunk in read_chunks("data")]
    assert sources == ["data/Z.csv", "data/a.csv", "data/deep/b.csv"]
