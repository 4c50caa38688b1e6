"""`evaluate --report` and `predict --threshold`."""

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
