import gzip
from pathlib import Path

import polars as pl
import pytest

from loopback import LOOPBACK
from sorted_rows import sorted_by_label
from thalweg.cli import large
from thalweg.tables import chunks

QUICK = "--target label --members 1 --hidden 32 --epochs 4 --out m.thalweg"


@pytest.fixture
def frame(folder):
    frame = sorted_by_label(6000)
    frame.write_csv("data.csv")
    Path("parts").mkdir()
    for (label,), part in frame.group_by("label"):
        part.write_parquet(f"parts/{label}.parquet")
    return frame


@pytest.mark.parametrize("data", ["parts", "data.csv --stream"])
def test_streamed_training_gives_an_ordinary_model(run, frame, data):
    assert "Training on 6,000 rows" in run(f"train {data} {QUICK} --report r.html").err
    assert run("evaluate m.thalweg parts --json").json["accuracy"] > 0.75
    assert "middle" in Path("r.html").read_text("utf-8")


def test_streaming_starts_by_itself_when_memory_is_short(run, frame, monkeypatch):
    assert "streamed" not in run(f"train data.csv {QUICK}").err
    monkeypatch.setattr(large, "memory_bytes", lambda: 100_000)
    assert "so it is streamed" in run(f"train data.csv {QUICK}").err
    assert "streamed" not in run(f"train data.csv {QUICK} --no-stream").err


def test_results_are_the_same_a_chunk_at_a_time(run, frame, monkeypatch):
    run(f"train data.csv {QUICK}")
    whole, scores = run("predict m.thalweg data.csv").frame, run("evaluate m.thalweg data.csv --json").json
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 10_000)
    assert run("evaluate m.thalweg data.csv --json").json == pytest.approx(scores)
    assert run("predict m.thalweg data.csv").frame["prediction"].equals(whole["prediction"])
    run("predict m.thalweg parts --out p.parquet")
    assert pl.read_parquet("p.parquet")["prediction"].equals(whole["prediction"])
    run("predict m.thalweg data.csv --out p.csv.gz")
    written = Path("p.csv.gz").read_bytes()
    assert pl.read_csv(gzip.decompress(written))["prediction"].equals(whole["prediction"])

    Path("data.csv").write_text(frame.write_csv() + "1,oops,low\n")
    assert "line 6002" in run("predict m.thalweg data.csv --out p.csv.gz", fails=True).err
    assert Path("p.csv.gz").read_bytes() == written


def test_a_file_in_a_folder_is_an_input_too(run, frame):
    assert "it is an input" in run("predict species.thalweg parts --out parts/low.parquet", fails=True).err


def test_training_on_a_scheduler(run, frame):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as cluster:
        run(f"train parts {QUICK} --scheduler {cluster.scheduler_address}")
    assert run("evaluate m.thalweg parts --json").json["accuracy"] > 0.75
