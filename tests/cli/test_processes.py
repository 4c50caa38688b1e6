"""What only a real process shows: imports, pipes, terminals and signals."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import time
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
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*THALWEG, *line.split()], stdout=theirs, stderr=theirs, env=variables):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", 0) as screen, contextlib.suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


def stopped_by(signal_number, line, checkpoint):
    """Run until the checkpoint appears, and then send the signal."""
    with subprocess.Popen(
        [*THALWEG, *line.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not Path(checkpoint).exists():
            time.sleep(0.005)
        process.send_signal(signal_number)
        return process.communicate()[1], process.returncode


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


def test_a_terminal_gets_a_bar_but_no_escape_codes_from_the_data():
    pl.DataFrame({"x": range(40), "y": ["a", "b"] * 20, "note": "\x1b[2J"}).write_csv("a.csv")
    shown = on_a_terminal("train a.csv --target y --members 1")
    assert "━" in shown
    assert "validation" in shown
    shown = on_a_terminal("predict a.thalweg a.csv --keep note")
    assert (shown.count(r"\x1b[2J"), shown.count("\x1b")) == (40, 0)


def test_a_killed_run_resumes_to_the_same_model(run):
    assert stopped_by(signal.SIGKILL, LONG, "penguins.thalweg.checkpoint")[1] == -signal.SIGKILL
    assert not Path("penguins.thalweg").exists()
    assert "other data or options" in run(f"{LONG} --resume --seed 1", fails=True).err
    assert "Resuming" in run(f"{LONG} --resume --checkpoint-every 30").err
    assert not Path("penguins.thalweg.checkpoint").exists()
    assert "starts afresh" in run(f"{LONG} --resume --checkpoint-every 30 --out whole").err
    assert run("predict penguins.thalweg penguins.csv").out == run("predict whole penguins.csv").out


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_a_request_to_end_keeps_the_best_model_beside_the_old_one(signal_number):
    before = Path("species.thalweg").read_bytes()
    line = f"{LONG} --epochs 1000000 --out species.thalweg"
    said, code = stopped_by(signal_number, line, "species.thalweg.checkpoint")
    assert code == 130
    assert "The best model so far is saved in species-2.thalweg" in said
    assert "--resume" in said
    assert Path("species.thalweg").read_bytes() == before
    assert thalweg.load("species-2.thalweg").histories_[0].best_epoch >= 1
