import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import thalweg

SPECIES = "train penguins.csv --target species --members 1 --epochs 2"


def test_training_tells_what_it_understood_and_how_well_it_did(run):
    result = run("train penguins.csv --target Species --members 2")
    assert "Target 'species': 3 classes ('Adelie', 'Chinstrap', 'Gentoo'); loss cross_entropy" in result.err
    assert "sex                category, 2 levels, 11 missing" in result.err
    assert "100% 2 networks trained, best validation loss" in result.err
    heading, accuracy = result.out.splitlines()[1:3]
    assert heading.endswith("always the commonest class")
    ours, constant = map(float, accuracy.split()[1:])
    assert ours > 0.9
    assert constant == pytest.approx(152 / 344, abs=0.02)
    assert len(run(result.out.split("Next: thalweg")[1]).frame) == 344


def test_the_model_is_the_one_that_python_trains(run, penguins):
    run(SPECIES, "--seed", 3, "--weight-decay", 0.001, "--activation", "tanh", "--out", "m")
    x = penguins.drop("species")
    same = thalweg.Classifier(members=1, epochs=2, random_state=3, weight_decay=0.001, activation="tanh")
    expected = same.fit(x, penguins["species"]).predict_proba(x)
    np.testing.assert_array_equal(thalweg.load("m").predict_proba(x), expected)


def test_a_clone_of_the_saved_model_refits_it(run, penguins):
    run(f"{SPECIES} --hidden 9,4 --dropout 0.2 --drop island --class-weight Adelie=2 --seed 5 --out m")
    loaded, x = thalweg.load("m"), penguins.drop("species")
    again = clone(loaded).fit(x, penguins["species"])
    np.testing.assert_array_equal(again.predict_proba(x), loaded.predict_proba(x))


def test_every_setting_of_the_estimators_has_an_option(run):
    shown = run("train --help").out
    names = {*thalweg.Classifier().get_params(), *thalweg.Regressor().get_params()} - {"verbose"}
    others = {"random_state": "seed", "n_jobs": "threads", "column_kinds": "kind"}
    others |= {
        "time_column": "time",
        "group_column": "group",
        "monotonic_cst": "increasing",
        "warm_start": "from",
    }
    assert [name for name in names if f"--{others.get(name, name).replace('_', '-')} " not in shown] == []


def test_values_are_learned_without_the_rows_that_lack_them(run):
    result = run("train penguins.csv --target body_mass_g --members 2 --json")
    assert (
        "Left out 2 of 344 rows that have no 'body_mass_g'; the first is penguins.csv, line 5" in result.err
    )
    assert (result.json["task"], result.json["loss"]) == ("values", "mse")
    assert result.json["held_out"]["rmse"] < 0.7 * result.json["baseline"]["rmse"]


@pytest.mark.parametrize(
    ("options", "task"), [("", "classes"), ("--task values", "values"), ("--loss mae", "values")]
)
def test_the_task_can_be_overruled(run, options, task):
    assert (
        run(f"train penguins.csv --target year --members 1 --epochs 1 --json {options}").json["task"] == task
    )


def test_a_useless_model_is_called_so(run):
    pl.DataFrame({"x": [0, 0, 1, 1] * 100, "y": ["a", "b"] * 200}).write_csv("a.csv")
    assert "hardly better" in run("train a.csv --target y --members 2").out
    assert "hardly better" not in run("inspect species.thalweg").out


def test_columns_and_layers_can_be_chosen(run):
    facts = run(f"{SPECIES} --drop island --kind YEAR=category --hidden 7,5 --json").json
    assert facts["columns"]["island"] == "ignored: as asked"
    assert facts["columns"]["year"] == "category, 3 levels"
    assert facts["networks"][0][1:] == [7, 5, 3]


@pytest.mark.parametrize(
    ("options", "share"),
    [("", 0.2), ("--weight w", 0.8), ("--class-weight yes=16", 0.8), ("--class-weight balanced", 0.5)],
)
def test_weights_move_the_probability(run, options, share):
    answers = ["yes", "no", "no", "no", "no"] * 200
    frame = pl.DataFrame({"x": np.arange(1000) // 500, "y": answers, "w": [16, 1, 1, 1, 1] * 200})
    (frame if "--weight" in options else frame.drop("w")).write_csv("a.csv")
    assert list(run(f"train a.csv --target y --members 2 --json {options}").json["columns"]) == ["x"]
    assert run("predict a.thalweg a.csv").frame["probability_yes"].mean() == pytest.approx(share, abs=0.08)


def test_a_validation_file_is_what_is_scored(run, penguins):
    penguins.gather_every(10).write_csv("held.csv")
    held_out = run(f"{SPECIES} --validation held.csv --json").json["held_out"]
    assert held_out["rows"] == 35
    # The printed scores are a little worse, as each half of the rows is calibrated by the other.
    assert run("evaluate penguins.thalweg held.csv --json").json == pytest.approx(held_out, abs=0.15)


def test_a_time_limit_ends_a_long_run(run):
    run("train penguins.csv --target species --members 1 --epochs 30000 --time-limit 0.3")
    assert len(thalweg.load("penguins.thalweg").histories_[0]) < 30_000


def test_images(run, images):
    pixels, labels = images
    facts = run("train images.idx --labels labels.idx --hidden 64 --json").json
    assert (facts["networks"], facts["classes"]) == ([[25, 64, 25]], list(range(25)))
    assert run("evaluate images.thalweg images.idx --labels labels.idx --json").json["accuracy"] > 0.9
    np.save("x.npy", pixels)
    np.save("y.npy", labels)
    run("train x.npy --labels y.npy --hidden 64")
    assert run("predict x.thalweg x.npy").out == run("predict images.thalweg images.idx").out
    assert (run("predict x.thalweg images.idx").frame["prediction"].to_numpy() == labels).mean() > 0.9


def test_the_report_is_written(run):
    run(f"{SPECIES} --report page.html")
    page = Path("page.html").read_text("utf-8")
    assert "penguins.csv" in page
    assert "Chinstrap" in page


def test_a_missing_extra_is_named_before_training(run, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("thalweg.report", "thalweg.plots"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr(thalweg, "plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = run(f"{SPECIES} --report page.html", fails=True)
    assert "pip install" in result.err
    assert "Training on" not in result.err


def test_an_unnamed_output_replaces_nothing(run):
    Path("penguins.thalweg").write_text("mine")
    assert run(f"{SPECIES} --json").json["model"] == "penguins-2.thalweg"
    assert Path("penguins.thalweg").read_text() == "mine"


def test_a_failed_run_leaves_the_old_model(run):
    before = Path("species.thalweg").read_bytes()
    assert "diverged" in run(f"{SPECIES} --learning-rate 1e12 --out species.thalweg", fails=True).err
    assert Path("species.thalweg").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train penguins.csv", "--target. There are 'species', 'island'"),
        ("train absent.csv --target a", "Error: absent.csv: "),
        ("train penguins.csv --target speceis", "the nearest names are 'species'"),
        ("train images.idx --target a", "--labels"),
        ("train labels.idx --labels images.idx", "Give the images first"),
        ("train penguins.csv --labels labels.idx", "344 rows, but labels.idx has 500"),
        (f"{SPECIES} --out absent/m", "Cannot write absent/m: No such file"),
        (f"{SPECIES} --out .", "a folder"),
        (f"{SPECIES} --out penguins.csv", "it is an input"),
        (f"{SPECIES} --report link.csv", "it is an input"),
        (f"{SPECIES} --out a --report ./a", "two outputs"),
        (f"{SPECIES} --hidden 8,x", "--hidden takes numbers"),
        (f"{SPECIES} --hidden 8,0", "--hidden"),
        (f"{SPECIES} --loss msee", "msee"),
        (f"{SPECIES} --loss mse", "line 2, column 'species': 'Adelie' is not a number"),
        (f"{SPECIES} --loss mse --quantiles 0.5", "--quantiles go with"),
        (f"{SPECIES} --kind year", "zip=category"),
        (f"{SPECIES} --drop species", "is the target"),
        (
            f"{SPECIES} --weight body_mass_g",
            "line 5, column 'body_mass_g': an empty cell is a missing weight",
        ),
        (f"{SPECIES} --class-weight Emperor=2", "'Emperor' is not one of the classes"),
        (f"{SPECIES} --validation-labels labels.idx", "--validation-labels goes with"),
    ],
)
def test_a_mistake_is_named_before_training(run, images, line, message):
    os.link("penguins.csv", "link.csv")
    files = sorted(os.listdir())
    result = run(line, fails=True)
    assert message in result.err
    assert "Training on" not in result.err
    assert (result.out, sorted(os.listdir())) == ("", files)
