from pathlib import Path

import numpy as np
import polars as pl
import pytest

import thalweg
from sorted_rows import cross_entropy, sorted_by_label
from thalweg import Classifier, Regressor
from thalweg.streaming.records import Decoding

QUICK = {"members": 1, "width": 32, "epochs": 4, "random_state": 0}


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_files_sorted_by_label_train_as_well_as_memory(kind):
    frame = sorted_by_label(20_000)
    Path("data").mkdir()
    for (label,), part in frame.group_by("label"):
        getattr(part, f"write_{kind}")(f"data/{label}.{kind}")
    streamed = Classifier(**QUICK).fit_files("data", "label")
    in_memory = Classifier(**QUICK).fit(frame.drop("label"), frame["label"])
    assert cross_entropy(streamed) < 1.03 * cross_entropy(in_memory)
    assert streamed.histories_[0].stopped == "epochs"
    streamed.save("model.thalweg")
    again = Classifier(**QUICK).fit_files("data", "label")
    assert np.array_equal(thalweg.load("model.thalweg").predict_proba(frame), again.predict_proba(frame))


def test_what_a_sample_would_miss_is_still_learned():
    rng = np.random.default_rng(0)
    x, value, town = rng.random(30_000), rng.random(30_000), ["Ayr", "Bath"] * 15_000
    label, flag = ["no", "yes"] * 15_000, np.zeros(30_000)
    x[21_000], value[22_000], value[3], flag[25_000] = np.nan, 77.0, -5.0, 1
    town[23_000], label[24_000] = "Cork", "rare"
    pl.DataFrame({"x": x, "town": town, "flag": flag, "value": value, "label": label}).write_csv("data.csv")
    classifier = Classifier(**QUICK).fit_files("data.csv", "label")
    assert classifier.classes_.tolist() == ["no", "rare", "yes"]
    assert classifier.columns_ == {
        "x": "number, some missing",
        "town": "category, 3 levels",
        "flag": "number",
        "value": "number",
    }
    task = Regressor(**QUICK).fit_files("data.csv", "value").model_.task
    assert (task.least.item(), task.most.item()) == (-5 - 82, 77 + 82)


def test_each_row_is_either_trained_on_or_held_out(monkeypatch):
    seen, examples = [], Decoding.examples
    monkeypatch.setattr(Decoding, "examples", lambda *given: seen.append(examples(*given)) or seen[-1])
    x, y = np.random.default_rng(0).random((2, 30_000)).argsort().astype(float)
    pl.DataFrame({"x": x / 7, "y": y}).write_parquet("data.parquet")
    model = Regressor(**QUICK | {"epochs": 1}).fit_files("data.parquet", "y")
    task = model.model_.task
    trained = np.round(
        np.concatenate([each.target[each.rows, 0] for each in seen]) * task.spread + task.centre
    )
    assert (
        len(set(trained))
        == len(trained)
        == 30_000 - model.oof_scores_["rows"]
        == pytest.approx(29_500, abs=70)
    )


def test_a_file_that_the_sample_holds_whole_gives_the_model_of_memory():
    frame = sorted_by_label(900)
    frame.write_csv("data.csv")
    streamed = Classifier(random_state=0).fit_files("data.csv", "label")
    in_memory = Classifier(random_state=0).fit(frame.drop("label"), frame["label"])
    np.testing.assert_array_equal(streamed.predict_proba(frame), in_memory.predict_proba(frame))


@pytest.mark.parametrize(("class_weight", "weight", "share"), [("balanced", None, 0.5), (None, "w", 0.25)])
def test_weights_count_across_files(class_weight, weight, share):
    for name, rows, each in [("no", 9000, 1.0), ("yes", 1000, 3.0), ("never", 3000, 0.0)]:
        frame = pl.DataFrame({"x": np.ones(rows), "w": each, "label": name})
        frame.drop([] if weight else ["w"]).write_parquet(f"{name}.parquet")
    files = ["no.parquet", "yes.parquet"] + ["never.parquet"] * bool(weight)
    model = Classifier(class_weight=class_weight, **QUICK).fit_files(files, "label", weight=weight)
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.predict_proba(pl.DataFrame({"x": [1.0]}))[0, 1] == pytest.approx(share, abs=0.06)
    # Calibration alone could bring the share about, but not the loss that training saw.
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert model.histories_[0].loss[-1] == pytest.approx(entropy, abs=0.04)


def test_given_validation_rows_are_the_ones_scored():
    sorted_by_label(3000).write_csv("data.csv")
    held = sorted_by_label(123, seed=2)
    model = Classifier(**QUICK).fit_files("data.csv", "label", validation=held)
    assert model.oof_scores_["rows"] == 123
    assert model.oof_score_ == pytest.approx(model.score(held, held["label"]), abs=0.03)


def test_several_targets_and_quantiles():
    sorted_by_label(4000).with_columns(c=2 * pl.col("a"), d=-pl.col("b")).write_parquet("data.parquet")
    model = Regressor(quantiles=[0.1, 0.5, 0.9], **QUICK).fit_files("data.parquet", ["c", "d"])
    assert model.oof_score_ > 0.9


def test_files_must_have_the_same_columns_in_any_order():
    frame = sorted_by_label(600)
    frame.write_csv("first.csv")
    frame.select("label", "b", "a").write_parquet("turned.parquet")
    frame.rename({"b": "c"}).write_csv("other.csv")
    assert Classifier(**QUICK).fit_files(["first.csv", "turned.parquet"], "label").oof_score_ > 0.6
    with pytest.raises(ValueError, match=r"first.csv and other.csv disagree: only first.csv has 'b'"):
        Classifier(**QUICK).fit_files(["first.csv", "other.csv"], "label")


def test_two_rows_train_and_one_is_refused():
    Path("two.csv").write_text("x,y\n1,2.5\n2,3.5\n3,\n")
    assert Regressor(**QUICK).fit_files("two.csv", "y").oof_scores_["rows"] == 1
    Path("one.csv").write_text("x,y\n1,2.5\n")
    with pytest.raises(ValueError, match=r"at least two rows with a 'y' in one\.csv"):
        Regressor(**QUICK).fit_files("one.csv", "y")


def test_several_labels_from_dates_and_words():
    day, town = np.arange(6000) % 300, np.arange(6000) // 200
    pl.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + day,
            "town": [f"town {chr(65 + each)}{chr(97 + each % 7)}" for each in town],
            "late": (day > 150).astype(int),
            "odd": town % 2,
        }
    ).write_csv("data.csv")
    assert Classifier(split="random", **QUICK).fit_files("data.csv", ["late", "odd"]).oof_score_ > 0.95
