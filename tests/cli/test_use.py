import csv
import gzip
import io
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest

import thalweg

PREDICT = "predict species.thalweg penguins.csv"


def test_predictions_are_those_of_python_in_order(run, penguins):
    frame, model = run(f"{PREDICT} --keep Year --keep island").frame, thalweg.load("species.thalweg")
    probabilities = [f"probability_{name}" for name in ("Adelie", "Chinstrap", "Gentoo")]
    assert frame.columns == ["prediction", *probabilities, "year", "island"]
    assert frame["prediction"].to_list() == model.predict(penguins).tolist()
    np.testing.assert_array_equal(frame[probabilities], model.predict_proba(penguins))
    assert frame["year", "island"].equals(penguins["year", "island"])


def test_columns_are_read_as_learned(run, penguins):
    retyped = penguins.drop("species").select(pl.all().name.to_uppercase(), note=pl.lit("x"))
    retyped[:, ::-1].write_csv("a.csv", separator=";", decimal_comma=True, null_value="NA")
    assert run("predict species.thalweg a.csv").out == run(PREDICT).out


def test_a_new_level_is_pointed_out(run, penguins):
    penguins.with_columns(pl.col("island").replace("Dream", "Atlantis")).write_csv("a.csv")
    result = run("predict species.thalweg a.csv")
    assert "'island' has levels that training did not learn, in 124 of 344 rows: 'Atlantis'" in result.err


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.csv", pl.read_csv),
        ("a.parquet", pl.read_parquet),
        ("a.tsv.gz", lambda name: pl.read_csv(gzip.decompress(Path(name).read_bytes()), separator="\t")),
    ],
)
def test_output_files(run, name, read):
    assert run(f"{PREDICT} --out {name}").out == ""
    assert read(name).equals(run(PREDICT).frame)


def test_quantiles_of_several_targets(run):
    run("train penguins.csv --target body_mass_g --target bill_depth_mm --quantiles 0.1,0.5 --members 1")
    frame = run("predict penguins.thalweg penguins.csv").frame
    assert frame["prediction_body_mass_g"].equals(frame["quantile_0.5_body_mass_g"])
    assert 3500 < frame["quantile_0.1_body_mass_g"].mean() < frame["prediction_body_mass_g"].mean() < 4500
    assert 15 < frame["quantile_0.1_bill_depth_mm"].mean() < frame["prediction_bill_depth_mm"].mean() < 19


def test_evaluate_agrees_with_predict(run, penguins):
    relabelled = penguins.with_columns(pl.col("species").shuffle(0))
    relabelled.write_csv("a.csv")
    right = (run(PREDICT).frame["prediction"] == relabelled["species"]).to_numpy()
    scores = run("evaluate species.thalweg a.csv --json").json
    assert (scores["rows"], scores["accuracy"]) == (344, pytest.approx(right.mean()))
    weighted = run("evaluate species.thalweg a.csv --weight year --json").json["accuracy"]
    assert weighted == pytest.approx(np.average(right, weights=penguins["year"]), rel=1e-9)
    assert f"{right.mean():.4f}" in run("evaluate species.thalweg a.csv").out


def test_inspect(run):
    text = run("inspect species.thalweg").out
    count = sum(each.state.parameters.size for each in thalweg.load("species.thalweg").model_.networks)
    stated = run("inspect species.thalweg --json").json["parameters"]
    assert 0.8 * count < stated <= count
    for part in ("loss cross_entropy", "category, 3 levels", "softmax", f"in all: {stated:,}", "accuracy"):
        assert part in text


@pytest.fixture
def numbers():
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = (x[:, 0] > 0).astype(int)
    pl.DataFrame({"id": range(60), "a": x[:, 0], "y": y, "b": x[:, 1]}).write_csv("ids.csv")
    pl.read_csv("ids.csv").drop("id").write_csv("a.csv")
    return x, y


@pytest.mark.parametrize(
    ("loss", "outputs", "measure"),
    [("mse", 1, "mse"), ("binary_cross_entropy", 1, "cross_entropy"), ("cross_entropy", 2, "cross_entropy")],
)
def test_a_plain_network(run, numbers, loss, outputs, measure):
    x, y = numbers
    net = thalweg.FNN([2, 4, outputs], loss=loss, dtype="float64", random_state=0)
    net.save("net")
    assert run("evaluate net a.csv --target y --json").json[measure] == pytest.approx(net.loss(x, y), 1e-12)
    frame = run("predict net ids.csv --drop y --keep id").frame
    np.testing.assert_allclose(frame[:, -2], net.infer(x)[:, -1], rtol=1e-12)
    assert run("inspect net --json").json["parameters"] == 12 + 5 * outputs
    assert net.summary() in run("inspect net").out
    assert "reads 2 numbers a row" in run("predict net a.csv", fails=True).err


def test_an_estimator_saved_from_python(run, numbers):
    x, y = numbers
    model = thalweg.Regressor(members=1, epochs=2, random_state=0).fit(x, y)
    model.save("m")
    assert "--target" in run("evaluate m a.csv", fails=True).err
    assert run("evaluate m a.csv --target y --json").json["r2"] == pytest.approx(model.score(x, y))
    np.testing.assert_array_equal(run("predict m a.csv --keep y").frame["prediction"], model.predict(x))


def test_export_agrees_with_predict(run, numbers):
    thalweg.FNN([2, 4, 1], random_state=0).save("net")
    run("export net --out net.onnx")
    session = onnxruntime.InferenceSession("net.onnx")
    exported = session.run(None, {session.get_inputs()[0].name: numbers[0].astype(np.float32)})[0]
    expected = run("predict net a.csv --drop y").frame["prediction"]
    np.testing.assert_allclose(exported.ravel(), expected, atol=1e-4)


def test_text_stays_text(run):
    notes = ["=1+1", "@SUM(A1)", "-2+3", " +A1", "-5", "-1,5e3"]
    columns = {"x\x1b[2J": range(6), "y": ["=A1", "[red]\x1b[31m"] * 3, "=n": notes, "prediction": range(6)}
    pl.DataFrame(columns).write_csv("a.csv")
    for result in (run("train a.csv --target y --members 1 --drop =n"), run("inspect a.thalweg")):
        shown = result.out + result.err
        assert "\x1b" not in shown
        assert r"x\x1b[2J" in shown
        assert "[red]" in shown
    predicted = run("predict a.thalweg a.csv --keep =n --keep y --keep prediction").out
    rows = list(csv.DictReader(io.StringIO(predicted)))
    assert [row["'=n"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-2+3", "' +A1", "-5", "-1,5e3"]
    assert (rows[0]["y"], rows[5]["input_prediction"]) == ("'=A1", "5")
    run("predict a.thalweg a.csv --keep =n --out a.parquet")
    assert pl.read_parquet("a.parquet")["=n"].to_list() == notes


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict penguins.csv species.thalweg", "penguins.csv is not a thalweg model"),
        ("predict species.thalweg images.idx", "needs a table"),
        ("predict species.thalweg few.csv", "has no column 'sex'"),
        (f"{PREDICT} --out penguins.csv", "it is an input"),
        (f"{PREDICT} --out a.xlsx", ".csv, .tsv or .parquet"),
        (f"{PREDICT} --keep iland", "the nearest names are 'island'"),
        ("evaluate species.thalweg penguins.csv --target island", "has no column 'island'"),
        ("export species.thalweg --out species.thalweg", "it is an input"),
        ("inspect absent", "Error: absent: "),
    ],
)
def test_a_mistake_is_named(run, images, penguins, line, message):
    penguins.drop("sex").write_csv("few.csv")
    result = run(line, fails=True)
    assert message in result.err
    assert result.out == ""
