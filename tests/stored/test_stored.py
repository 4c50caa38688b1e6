"""Model files from every format version still open, and predict what they did when they were saved."""

import json
from pathlib import Path

import numpy as np
import pytest

import thalweg
from thalweg._format.container import FORMAT_VERSION

FOLDER = Path(__file__).parent


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", ["network", "classifier", "regressor", "images"])
def test_a_stored_model_predicts_as_it_did(kind, version):
    record = json.loads((FOLDER / f"{kind}-{version}.json").read_text("utf-8"))
    model = thalweg.load(FOLDER / f"{kind}-{version}.thalweg")
    found = getattr(model, record["method"])(record["inputs"])
    np.testing.assert_allclose(found, record["outputs"], rtol=1e-4, atol=1e-6)


def test_a_stored_network_keeps_its_settings_and_trains_on():
    record, net = (
        json.loads((FOLDER / "network-1.json").read_text("utf-8")),
        thalweg.load(FOLDER / "network-1.thalweg"),
    )
    assert (net.weight_decay, net.dropout, len(net.history)) == (1e-3, 0.1, 3)
    net.fit(record["inputs"], [0, 1, 2, 0], epochs=2, batch_size=2)
    np.testing.assert_allclose(
        net.infer(record["inputs"]), record["outputs after two more epochs"], rtol=1e-5
    )


@pytest.mark.parametrize("kind", ["forecast", "text", "recall", "monotonic", "compact"])
def test_the_parts_that_format_2_added_predict_as_they_did(kind):
    test_a_stored_model_predicts_as_it_did(kind, 2)
