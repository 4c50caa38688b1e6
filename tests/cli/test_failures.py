"""Training that has been done is not lost to a disk, a cluster or Ctrl-C."""

import errno
import os
import sys
from pathlib import Path

import pytest

import thalweg
from thalweg._format import container
from thalweg._training.fit import Fit
from thalweg.cli import terminal, train

TRAIN = "train penguins.csv --target species --members 1 --epochs 8"


def fill_the_disk(monkeypatch, is_full):
    write = container.write

    def write_unless_full(path, *more):
        if is_full(Path(path).absolute()):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        write(path, *more)

    monkeypatch.setattr(container, "write", write_unless_full)


def fail_in_epoch(monkeypatch, number, error):
    epoch = Fit._epoch

    def failing(fit):
        if len(fit.history) + 1 == number:
            raise error
        epoch(fit)

    monkeypatch.setattr(Fit, "_epoch", failing)


def test_a_checkpoint_that_cannot_be_written_gets_one_notice(run, monkeypatch):
    fill_the_disk(monkeypatch, lambda path: path.suffix == ".checkpoint")
    assert run(f"{TRAIN} --checkpoint-every 0").err.count("Training goes on.") == 1
    assert thalweg.load("penguins.thalweg").histories_[0].stopped == "epochs"


def test_with_no_room_the_model_is_saved_elsewhere_and_named(run, folder, monkeypatch):
    (home := folder / "home").mkdir()
    (home / "species.thalweg").write_text("taken")
    monkeypatch.setattr(Path, "home", lambda: home)
    fill_the_disk(monkeypatch, lambda path: path.parent == folder)
    result = run(f"{TRAIN} --out species.thalweg --json", fails=True)
    assert result.json["model"] == str(home / "species-2.thalweg")
    assert f"so the model is saved in {result.json['model']}" in result.err
    assert len(thalweg.load(result.json["model"]).histories_) == 1
    assert (home / "species.thalweg").read_text() == "taken"


def test_a_failure_from_outside_keeps_the_best_model_beside_the_old_one(run, monkeypatch):
    before = Path("species.thalweg").read_bytes()
    fail_in_epoch(monkeypatch, 5, ConnectionResetError("the peer has gone"))
    result = run(f"{TRAIN} --out species.thalweg", fails=True)
    assert "the peer has gone). The best model so far is saved in species-2.thalweg" in result.err
    assert len(thalweg.load("species-2.thalweg").histories_[0]) == 4
    assert Path("species.thalweg").read_bytes() == before


@pytest.mark.parametrize(("epoch", "error"), [(1, OSError("no disk")), (5, ValueError("bad rows"))])
def test_bad_data_or_an_early_failure_leaves_no_model(epoch, error, run, monkeypatch):
    fail_in_epoch(monkeypatch, epoch, error)
    assert f"Error: {error}" in run(TRAIN, fails=True).err
    assert not Path("penguins.thalweg").exists()


def test_ctrl_c_while_compacting_keeps_the_ensemble(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(train, "compact", interrupt)
    assert run(f"{TRAIN} --members 2 --compact", fails=True).code == 130
    assert len(thalweg.load("penguins.thalweg").histories_) == 2


def test_a_suggested_command_is_quoted_for_windows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        line = terminal.command("predict", r"C:\My models\m", r"C:\rows.csv")
    assert line == r'thalweg predict "C:\My models\m" C:\rows.csv'
