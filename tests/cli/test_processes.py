"""What only a real process shows: imports, pipes, terminals and signals."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import thalweg

THALWEG = [sys.executable, "-m", "thalweg"]
LONG = "train penguins.csv --target species --members 3 --epochs 600 --hidden 32 --checkpoint-every 0"


def imports_of(line):
    command = [sys.executable, "-X", "importtime", *THALWEG[1:], *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().split(".")[0] for line in log.splitlines()}


def on_a_terminal(line):
    ours, theirs = os.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*THALWEG, *line.split()], stdout=theirs, stderr=theirs, env=variables):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", 0) as screen, contextlib.suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


SIGNALLED = """
import os, signal, sys, threading, time, psutil
from thalweg.cli import main

def stop(name, checkpoint):
    while not os.path.exists(checkpoint):
        time.sleep(0.005)
    if name == "SIGKILL":
        psutil.Process().kill()
    signal.raise_signal(getattr(signal, name))

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits an ignored SIGINT.
threading.Thread(target=stop, args=(sys.argv.pop(1), sys.argv.pop(1)), daemon=True).start()
main()
"""


def stopped_by(signal_name, line, checkpoint):
    """Run until the checkpoint appears. The process then signals itself, as on Windows no other can."""
    command = [sys.executable, "-c", SIGNALLED, signal_name, checkpoint, *line.split()]
    ended = subprocess.run(command, capture_output=True, text=True)
    return ended.stderr, ended.returncode


def test_help_imports_nothing_heavy():
    imported = imports_of("train --help")
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "numba", "llvmlite", "sklearn"}


def test_training_imports_no_more_than_it_uses():
    imported = imports_of("train penguins.csv --target species --members 1 --epochs 1")
    assert "polars" in imported
    assert not imported & {"sklearn", "matplotlib", "onnx", "fastexcel"}


def test_standard_input(run):
    command = [*THALWEG, "predict", "species.thalweg", "-"]
    piped = subprocess.check_output(command, input=Path("penguins.csv").read_bytes())
    assert piped.decode() == run("predict species.thalweg penguins.csv").out


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminal of this kind")
def test_a_terminal_gets_a_bar_but_no_escape_codes_from_the_data():
    pl.DataFrame({"x": range(40), "y": ["a", "b"] * 20, "note": "\x1b[2J"}).write_csv("a.csv")
    shown = on_a_terminal("train a.csv --target y --members 1")
    assert "━" in shown
    assert "validation" in shown
    shown = on_a_terminal("predict a.thalweg a.csv --keep note")
    assert (shown.count(r"\x1b[2J"), shown.count("\x1b")) == (40, 0)


def test_a_killed_run_resumes_to_the_same_model(run):
    assert stopped_by("SIGKILL", LONG, "penguins.thalweg.checkpoint")[1] != 0
    assert not Path("penguins.thalweg").exists()
    assert "other data or options" in run(f"{LONG} --resume --seed 1", fails=True).err
    assert "Resuming" in run(f"{LONG} --resume --checkpoint-every 30").err
    assert not Path("penguins.thalweg.checkpoint").exists()
    assert "starts afresh" in run(f"{LONG} --resume --checkpoint-every 30 --out whole").err
    assert run("predict penguins.thalweg penguins.csv").out == run("predict whole penguins.csv").out


@pytest.mark.parametrize("name", ["SIGINT"] if os.name == "nt" else ["SIGINT", "SIGTERM"])
def test_ctrl_c_or_a_request_to_end_keeps_the_best_model_beside_the_old_one(name):
    before = Path("species.thalweg").read_bytes()
    line = f"{LONG} --epochs 1000000 --out species.thalweg"
    said, code = stopped_by(name, line, "species.thalweg.checkpoint")
    assert code == 130
    assert "The best model so far is saved in species-2.thalweg" in said
    assert "--resume" in said
    assert Path("species.thalweg").read_bytes() == before
    assert thalweg.load("species-2.thalweg").histories_[0].best_epoch >= 1
