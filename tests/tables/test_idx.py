import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest

from thalweg.tables.idx import read_idx

SHORTS = b"\0\0\x0b\x02" + struct.pack(">2I6h", 2, 3, 1, -2, 300, 4, 5, 6)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_values_shape_and_byte_order(tmp_path, pack):
    path = tmp_path / "images"
    path.write_bytes(pack(SHORTS))
    array = read_idx(path)
    assert array.tolist() == [[1, -2, 300], [4, 5, 6]]
    assert array.dtype == np.int16


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHORTS[:-1], "needs 12 bytes, but it has 11"),
        (SHORTS + b"\0", "needs 12 bytes, but it has 13"),
        (SHORTS[:6], "inside its IDX header"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "but it has 0"),
        (gzip.compress(SHORTS)[:-9], "incomplete gzip"),
        (b"a,b\n1,2\n", "not an IDX file"),
    ],
    ids=["short", "long", "header", "huge", "gzip", "text"],
)
def test_damage_is_named(tmp_path, content, message):
    path = tmp_path / "images"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_idx(path)


def test_imports_stay_light():
    script = """
import sys, thalweg.tables
assert not {"pandas", "numba", "sklearn", "clevercsv"} & set(sys.modules)

sys.modules["pyarrow"] = None
import pandas
table = thalweg.tables.table.as_table(pandas.DataFrame({"a": ["x", None, "x"] * 30, "b": 1.5}))
assert thalweg.tables.schema.Schema.learn(table).encode(table).codes[:3, 0].tolist() == [1, 2, 1]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
