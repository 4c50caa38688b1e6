import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from outcomes import outcome_of
from thalweg import FNN, Classifier, Regressor, losses
from thalweg._engine.layers.activations import ACTIVATIONS
from thalweg._model.dataset import Dataset
from thalweg.export import outputs, to_onnx
from thalweg.export.graph import Graph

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
@pytest.mark.parametrize("loss", [*losses.LOSSES])
def test_losses(loss, dtype):
    check_network("relu", loss, dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(activation, dtype):
    check_network(activation, "mse", dtype)


def check_network(activation, loss, dtype):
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
@pytest.mark.parametrize("loss", [name for name in losses.LOSSES if losses.get(name).predicts_values])
def test_values(loss, several):
    (frame, _, a, b), (new, feeds, *_) = table(0, 30), table(1, 40)
    levels = {"quantiles": (0.1, 0.4, 0.8)} if loss == "quantile" else {}
    model = Regressor(loss=loss, **levels, **QUICK).fit(frame, np.c_[a**2, b + 9] if several else a**2)
    results = run(model, feeds)
    agree(results[0], model.predict(new))
    if loss == "quantile":
        agree(results[1], model.predict_quantiles(new))
    if loss == "gaussian":
        agree(results[1], model.model_.task.spread_of(model._predict(new)))
    empty = run(model, {name: cells[:0] for name, cells in feeds.items()})
    assert [result.shape for result in empty] == [(0, *result.shape[1:]) for result in results]


def test_sorting_quantiles_never_meets_an_empty_matrix():
    """That would kill the process in ONNX Runtime 1.15 to 1.19."""
    model = onnx.load_from_string(to_onnx(FNN([2, 3], loss="quantile")))
    [sorting] = [node for node in model.graph.node if node.op_type == "TopK"]
    model.graph.output.add(name=sorting.input[0])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    prediction, to_sort = session.run(None, {"x": np.zeros((0, 2), np.float32)})
    assert prediction.shape == (0, 3)
    assert to_sort.size


def test_pooled_spreads():
    loss, graph = losses.Gaussian(), Graph(["pooled"])
    members, shares = np.random.default_rng(0).normal(size=(3, 20, 4)), np.array([0.2, 0.3, 0.5])
    members[:, 0], members[:, 1, 1] = 1, 1000  # No disagreement, and a wild spread.
    feeds = dict(zip("abc", members, strict=True), raw=np.tensordot(shares, members, 1))
    *inputs, raw = (graph.input(name, float, [4]) for name in feeds)
    graph.output("pooled", outputs.pool(raw, inputs, shares, loss, 4), [4])
    [pooled] = onnxruntime.InferenceSession(graph.serialise()).run(None, feeds)
    agree(pooled, loss.pool(feeds["raw"], members, shares))


def test_several_targets_with_classes_of_their_own():
    (frame, _, a, b), (new, feeds, *_) = table(0, 30), table(1, 40)
    model = Classifier(**QUICK).fit(frame, np.digitize(np.c_[a, b], [-0.5, 0.5]) + np.array([1, 10]))
    labels, probabilities = run(model, feeds)
    agree(probabilities, model._predict(new))
    assert labels.tolist() == model.predict(new).tolist()


def test_a_lone_category_named_like_an_output():
    frame = table(0, 30)[0][["many"]].rename(columns={"many": "prediction"})
    model = Regressor(**QUICK).fit(frame, frame["prediction"].str.len())
    agree(run(model, {"prediction_": frame["prediction"].to_numpy(object)})[0], model.predict(frame))


def test_images():
    images = np.random.default_rng(0).integers(256, size=(200, 4, 3), dtype=np.uint8)
    model = outcome_of(Dataset(images, images[:, 0, 0] // 90), True, members=2, epochs=6, n_jobs=1).model
    agree(run(model, {"x": images.astype(np.float32)})[1], model.predict(images))
