"""Reports on given rows, thresholds, explanations, constraints, `--from` and `--compact`."""

import contextlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import thalweg
from thalweg import report

QUICK = "--members 2 --epochs 5 --seed 0"


def test_evaluate_writes_the_page_that_python_does(run, penguins):
    penguins.with_columns(weight=pl.int_range(pl.len()) % 3).write_csv("weighed.csv")
    command = "evaluate species.thalweg weighed.csv --weight weight --json"
    assert run(f"{command} --report page.html").json == run(command).json
    rows = thalweg.tables.read_table("weighed.csv")
    model, weights = thalweg.load("species.thalweg"), np.arange(len(rows)) % 3
    page = report.write(model, rows, penguins["species"], sample_weight=weights, title="weighed.csv")
    assert Path("page.html").read_text("utf-8") == page


def test_evaluate_reports_on_images(run, images):
    run(f"train images.idx --labels labels.idx {QUICK} --out images.thalweg")
    run("evaluate images.thalweg images.idx --labels labels.idx --report page.html")
    assert "On the 500 rows given." in Path("page.html").read_text("utf-8")


def test_no_report_has_a_cell_of_a_dropped_or_ignored_column(run, rng):
    accounts = [f"ACC-{number}" for number in rng.integers(9, size=100)]
    emails = [f"user{row}@example.org" for row in range(100)]
    x = rng.random(100)
    pl.DataFrame({"account": accounts, "email": emails, "x": x, "y": 2 * x}).write_csv("private.csv")
    run(f"train private.csv --target y --drop account {QUICK} --report trained.html")
    run("evaluate private.thalweg private.csv --report given.html")
    for name in ("trained.html", "given.html"):
        page = Path(name).read_text("utf-8")
        assert "<td>account</td>" in page
        assert "ACC-" not in page
        assert "example.org" not in page


def test_a_threshold_moves_the_predictions_and_not_the_probabilities(run):
    run(f"train penguins.csv --target sex {QUICK} --out sex.thalweg")
    plain = run("predict sex.thalweg penguins.csv").frame
    probability = plain["probability_male"]
    for threshold in (0, probability.sort()[50], 1):
        moved = run("predict sex.thalweg penguins.csv --threshold", threshold).frame
        assert moved["prediction"].to_list() == np.where(probability >= threshold, "male", "female").tolist()
        assert moved.drop("prediction").equals(plain.drop("prediction"))
    for threshold in (-0.1, 30, "nan"):
        assert "from 0 to 1" in run("predict sex.thalweg penguins.csv --threshold", threshold, fails=True).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict species.thalweg penguins.csv --threshold 0.3", "is for two classes"),
        ("evaluate species.thalweg penguins.csv --report penguins.csv", "it is an input"),
        ("evaluate net.thalweg penguins.csv --target year --report page.html", "FNN"),
    ],
)
def test_a_mistake_is_named_before_any_result(run, line, message):
    thalweg.FNN([7, 1]).save("net.thalweg")
    result = run(line, fails=True)
    assert message in result.err
    assert not result.out


def test_explain_adds_what_python_gives(run, penguins):
    run(f"train penguins.csv --target body_mass_g --out mass {QUICK}")
    frame = run("predict mass penguins.csv --explain --keep island").frame
    explanation = thalweg.load("mass").explain(penguins)
    names = [f"contribution_{name}" for name in explanation.feature_names]
    assert frame.columns == ["prediction", "base_value", *names, "island"]
    np.testing.assert_allclose(frame[names], explanation.values, atol=1e-6)
    np.testing.assert_allclose(frame["base_value", *names].sum_horizontal(), frame["prediction"])

    frame = run("predict species.thalweg penguins.csv --explain").frame
    explanation = thalweg.load("species.thalweg").explain(penguins)
    np.testing.assert_allclose(frame["contribution_island_Gentoo"], explanation.values[:, 0, 2], atol=1e-9)
    thalweg.FNN([2, 1]).save("net")
    assert "jacobian" in run("predict net penguins.csv --explain", fails=True).err


def test_a_constraint_holds_against_the_data_and_is_shown(run, penguins):
    line = f"train penguins.csv --target body_mass_g --out mass {QUICK} --decreasing flipper_length_mm"
    assert "never rises with a rise in: 'flipper_length_mm'" in run(f"{line} --increasing year").err
    assert run("inspect mass --json").json["constraints"] == {"year": 1, "flipper_length_mm": -1}
    model, longer = thalweg.load("mass"), penguins.with_columns(pl.col("flipper_length_mm") + 5)
    assert (model.predict(longer) <= model.predict(penguins) + 0.01).all()
    assert "both increasing and" in run(f"{line} --increasing flipper_length_mm", fails=True).err
    assert "column 'island' is read as: category" in run(f"{line} --increasing island", fails=True).err


def test_from_goes_on_as_python_does_with_the_models_own_target_and_settings(run, penguins):
    known = penguins.drop_nulls("body_mass_g")
    known.filter(pl.col("species") != "Gentoo").write_csv("old.csv")
    (new := known.filter(pl.col("species") == "Gentoo")).write_csv("new.csv")
    run("train old.csv --target body_mass_g --out old --members 2 --increasing year")
    result = run("train new.csv --from old --out new --report page.html")
    assert "New levels of 'species': 1." in result.err
    assert "went on from 219 rows with 123 new ones" in result.out
    assert "went on from 219 rows" in Path("page.html").read_text("utf-8")
    model = thalweg.load("old").set_params(warm_start=True)
    with pytest.warns(thalweg.DataWarning) if "Warning" in result.err else contextlib.nullcontext():
        model.fit(new.drop("body_mass_g"), new["body_mass_g"])
    np.testing.assert_array_equal(thalweg.load("new").predict(known), model.predict(known))
    assert model.score(known, known["body_mass_g"]) > 0.8

    before = Path("old").read_bytes()
    for options, message in [
        ("--hidden 8", "change its hidden"),
        ("--resume", "omit"),
        ("--report old", "an input"),
    ]:
        assert message in run(f"train new.csv --from old --out old {options}", fails=True).err
    assert Path("old").read_bytes() == before


def test_compact_saves_one_network(run):
    result = run(f"train penguins.csv --target species --compact --json --report page.html {QUICK}").json
    assert len(result["networks"]) == 1
    assert "ensemble that taught" in result["split"]
    assert run("evaluate penguins.thalweg penguins.csv --json").json["accuracy"] > 0.95
