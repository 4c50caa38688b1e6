import contextlib
import io
import json
import shutil
import struct
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from thalweg.cli import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def frame(self):
        return pl.read_csv(self.out.encode())


def _run(line, *more, fails=False):
    """The command, in this process. An exception that would be a traceback fails the test."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\n") for _ in range(2))
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        patch.setattr(sys, "argv", ["thalweg", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as ended:
            main()
    result = Result(ended.value.code, *(stream.detach().getvalue().decode() for stream in (out, err)))
    assert bool(result.code) == fails, result.err
    return result


@pytest.fixture
def run():
    return _run


@pytest.fixture(scope="session")
def species_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "species.thalweg"
    _run("train --target species --members 2", PENGUINS, "--out", path)
    return path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, species_model):
    """Each test runs in a folder that holds penguins.csv and species.thalweg."""
    for path in (PENGUINS, species_model):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def penguins():
    return pl.read_csv(PENGUINS)


@pytest.fixture
def images():
    """Writes images.idx and labels.idx: 25 classes, each with its own bright pixel."""
    labels = np.arange(500, dtype=np.uint8) % 25
    pixels = np.random.default_rng(0).integers(40, size=(500, 25), dtype=np.uint8)
    pixels[np.arange(500), labels] = 255
    Path("images.idx").write_bytes(b"\0\0\x08\x03" + struct.pack(">3I", 500, 5, 5) + pixels.tobytes())
    Path("labels.idx").write_bytes(b"\0\0\x08\x01" + struct.pack(">I", 500) + labels.tobytes())
    return pixels.reshape(500, 5, 5), labels
