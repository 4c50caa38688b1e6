import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from thalweg import FNN, Classifier, Regressor
from thalweg._engine.layers.activations import ACTIVATIONS
from thalweg._model.ensemble import Ensemble
from thalweg._model.problem import Labelled, Problem
from thalweg._model.recipe import Options
from thalweg.export import to_onnx

QUICK = {"members": 2, "epochs": 6, "random_state": 0, "n_jobs": 1}


def run(model, feeds):
    content = to_onnx(model)
    onnx.checker.check_model(content, full_check=True)
    return onnxruntime.InferenceSession(content).run(None, feeds)


def agree(exported, expected):
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(exported, expected, rtol=0, atol=1e-4, strict=True)


def table(seed, levels):
    rng, rows = np.random.default_rng(seed), 400
    a, b = rng.normal(size=(2, rows))
    seconds = np.where(b > 1.5, np.nan, rng.integers(-3e9, 5e9, rows))
    feeds = {
        "offset": 1e12 + a,
        "größe": np.where(a > 1, np.nan, 1e-20 * b),
        "ties": np.round(a + b) * 1e30,
        "few": rng.choice(["x", "y", "", "new"][: levels // 10], rows).astype(object),
        "many": np.array([f"k{code}" for code in rng.integers(levels, size=rows)], object),
        "when": seconds,
    }
    return pd.DataFrame(feeds | {"when": pd.to_datetime(seconds, unit="s")}), feeds, a, b


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("loss", ["mse", "binary_cross_entropy", "cross_entropy", "poisson", "quantile"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_networks(activation, loss, dtype):
    net = FNN([4, 9, 5, 6], loss=loss, activation=activation, dtype=dtype, random_state=0)
    net.biases = [np.linspace(-0.3, 0.3, len(bias)) for bias in net.biases]
    x = np.random.default_rng(0).uniform(-1, 1, (20, 4)).astype(dtype)
    agree(run(net, {"x": x})[0], net.infer(x))


@pytest.mark.parametrize("kind", ["binary", "words", "multilabel"])
def test_classes(kind):
    (frame, _, a, b), (new, feeds, *_) = table(0, 30), table(1, 40)
    words = np.array(["a", "é", "猫"])[np.digitize(a, [-0.5, 0.5])]
    y = {"binary": a > b, "words": words, "multilabel": (np.c_[a, b] > 0) * 1}[kind]
    model = Classifier(**QUICK).fit(frame, y)
    labels, probabilities = run(model, feeds)
    agree(probabilities, model.predict_proba(new))
    assert labels.tolist() == model.predict(new).tolist()


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("loss", ["mse", "poisson", "quantile"])
def test_values(loss, several):
    (frame, _, a, b), (new, feeds, *_) = table(0, 30), table(1, 40)
    levels = {"quantiles": (0.1, 0.4, 0.8)} if loss == "quantile" else {}
    model = Regressor(loss=loss, **levels, **QUICK).fit(frame, np.c_[a**2, b + 9] if several else a**2)
    results = run(model, feeds)
    agree(results[0], model.predict(new))
    if loss == "quantile":
        agree(results[1], model.predict_quantiles(new))


def test_a_lone_category_named_like_an_output():
    frame = table(0, 30)[0][["many"]].rename(columns={"many": "prediction"})
    model = Regressor(**QUICK).fit(frame, frame["prediction"].str.len())
    agree(run(model, {"prediction_": frame["prediction"].to_numpy(object)})[0], model.predict(frame))


def test_images():
    images = np.random.default_rng(0).integers(256, size=(200, 4, 3), dtype=np.uint8)
    ensemble = Ensemble(Problem.prepare(Labelled(images, images[:, 0, 0] // 90), True, Options(**QUICK)))
    ensemble.run()
    model = ensemble.finish().model
    agree(run(model, {"x": images.astype(np.float32)})[1], model.predict(images))
