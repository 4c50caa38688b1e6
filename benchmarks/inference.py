"""Inference on the default workload's network, and the loss functions."""

import os
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import trainers
from benchmarks.harness import Contender, at_each_thread_count, best, header, race, row
from benchmarks.workloads import WORKLOADS, Workload


def _thalweg(workload: Workload, rows: int) -> Callable[[], Any]:
    net, x = trainers.thalweg_network(workload), workload._replace(rows=rows).data()[0]
    given = x[0] if rows == 1 else x
    return lambda: net.infer(given)[: 1 if rows > 1 else None]


def _accuracy(workload: Workload, rows: int) -> Callable[[], Any]:
    from thalweg import is_correct_class_single, mean_square_loss_single

    net, (x, y) = trainers.thalweg_network(workload), workload._replace(rows=rows).data()
    metric = is_correct_class_single if workload.classifies else mean_square_loss_single
    return lambda: net.mean_accuracy(x, y, metric)


def _sklearn(workload: Workload, rows: int) -> Callable[[], Any]:
    model, x = trainers.sklearn_network(workload), workload._replace(rows=rows).data()[0]
    return lambda: model.predict(x)[:1]


def _jax(workload: Workload, rows: int) -> Callable[[], Any]:
    import jax

    link = jax.nn.softmax if workload.classifies else lambda raw: raw
    forward = jax.jit(lambda parameters, x: link(trainers.jax_forward(parameters, x)))
    parameters, x = jax.device_put((workload.start(), workload._replace(rows=rows).data()[0]))
    return lambda: np.asarray(forward(parameters, x))[:1]


def _onnx_runtime(workload: Workload, rows: int) -> Callable[[], Any]:
    import onnxruntime

    from thalweg.export import to_onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(to_onnx(trainers.thalweg_network(workload)), options)
    feed = {session.get_inputs()[0].name: workload._replace(rows=rows).data()[0]}
    return lambda: session.run(None, feed)[0][:1]


def infer() -> None:
    header(
        "Network",
        "Rows",
        "thalweg, µs",
        "× scikit-learn",
        "× JAX",
        "× ONNX Runtime",
        "`mean_accuracy` ÷ `infer`",
        "Scratch, MB",
    )
    for name, rows in [
        ("default", 1),
        ("default", 1_000_000),
        ("table", 1),
        ("table", 1000),
        ("table", 100_000),
    ]:
        arguments = (WORKLOADS[name], rows)
        contenders = {
            ("thalweg", 0): Contender(_thalweg, arguments),
            ("accuracy", 0): Contender(_accuracy, arguments),
        }
        for peer, prepare in {"sklearn": _sklearn, "jax": _jax, "onnx": _onnx_runtime}.items():
            contenders |= at_each_thread_count(peer, prepare, *arguments)
        results = race(contenders)
        for peer in ("jax", "onnx"):
            np.testing.assert_allclose(
                results[peer, 1].first.ravel(), results["thalweg", 0].first.ravel(), atol=1e-5
            )
        ours = best(results, "thalweg")
        ratios = (best(results, peer) / ours for peer in ("sklearn", "jax", "onnx", "accuracy"))
        row(name, f"{rows:,}", f"{ours * 1e6:,.1f}", *ratios, _scratch(*arguments) / 1e6)


def _scratch(workload: Workload, rows: int) -> int:
    net, x = trainers.thalweg_network(workload), workload._replace(rows=rows).data()[0]
    trainers.thalweg_network(workload).infer(x[0])
    tracemalloc.start()
    prediction = net.infer(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - prediction.nbytes


def _loss(library: str, name: str, values: int) -> Callable[[], Any]:
    rng = np.random.default_rng(0)
    by_rows = name in ("cross_entropy", "softmax")
    first = rng.standard_normal((values // 10, 10) if by_rows else values, np.float32)
    second = rng.integers(10, size=len(first)) if by_rows else (rng.random(values) < 0.5).astype(np.float32)
    if library == "thalweg":
        from thalweg import losses

        function, settings = getattr(losses, name), {"from_logits": True} if "entropy" in name else {}
        return (
            (lambda: function(first)[0, 0])
            if name == "softmax"
            else lambda: function(first, second, **settings)
        )
    if library == "torch":
        import torch
        from torch.nn import functional

        first, second = torch.from_numpy(first), torch.from_numpy(second)
        if name == "softmax":
            return lambda: torch.softmax(first, 1).numpy()[0, 0]
        names = {
            "mse": "mse_loss",
            "mae": "l1_loss",
            "binary_cross_entropy": "binary_cross_entropy_with_logits",
        }
        function = getattr(functional, names.get(name, name))
        return lambda: function(first, second).item()
    from scipy import special
    from sklearn import metrics
    from sklearn.utils.extmath import softmax

    if name == "softmax":
        return lambda: softmax(first)[0, 0]
    if "entropy" in name:  # It takes probabilities, which it is given for nothing.
        first, labels = (
            (special.softmax(first, axis=1), range(10)) if by_rows else (special.expit(first), range(2))
        )
        return lambda: metrics.log_loss(second, first, labels=list(labels))
    function = metrics.mean_squared_error if name == "mse" else metrics.mean_absolute_error
    return lambda: function(second, first)


def _read(values: int) -> Callable[[], Any]:
    array = np.ones(2 * values, np.float32)
    return array.max


def loss_functions() -> None:
    header(
        "Function, float32",
        "Values",
        "thalweg, µs",
        "× PyTorch",
        "× scikit-learn",
        "÷ NumPy reading two such arrays",
    )
    for values in (100, 10_000_000):
        for name in ("mse", "mae", "binary_cross_entropy", "cross_entropy", "softmax"):
            contenders = {
                (library, 0): Contender(_loss, (library, name, values)) for library in ("thalweg", "sklearn")
            }
            contenders |= at_each_thread_count("torch", _loss, "torch", name, values)
            results = race(contenders | {("read", 0): Contender(_read, (values,))})
            for peer in (("torch", 1), ("sklearn", 0)):
                np.testing.assert_allclose(results[peer].first, results["thalweg", 0].first, rtol=1e-3)
            ours = best(results, "thalweg")
            ratios = (
                best(results, "torch") / ours,
                best(results, "sklearn") / ours,
                ours / best(results, "read"),
            )
            row(name, f"{values:,}", f"{ours * 1e6:,.1f}", *ratios)
