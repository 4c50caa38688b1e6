"""The same training in each library: ReLU, Adam at 0.001, rows shuffled every epoch.

Each function returns one that trains for some epochs and returns each epoch's mean loss.
"""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads import Workload

Train = Callable[[], list[float]]


def thalweg_network(workload: Workload, dtype: str = "float32", **settings: Any) -> Any:
    from thalweg import FNN

    net = FNN(workload.sizes, loss=workload.loss, dtype=dtype, random_state=0, **settings)
    net.weights, net.biases = workload.start(dtype)
    return net


def with_thalweg(
    workload: Workload, epochs: int, dtype: str = "float32", precision: str | None = None
) -> Train:
    net, (x, y) = thalweg_network(workload, dtype, precision=precision), workload.data(dtype)
    return lambda: net.fit(x, y, epochs=epochs, batch_size=workload.batch).loss


def sklearn_network(workload: Workload, dtype: str = "float32", **settings: Any) -> Any:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    warnings.simplefilter("ignore")
    kind = MLPClassifier if workload.classifies else MLPRegressor
    model = kind(
        hidden_layer_sizes=workload.sizes[1:-1],
        alpha=0,
        batch_size=workload.batch,
        max_iter=1,
        warm_start=True,
    )
    model.fit(*workload.data(dtype))
    model.coefs_, model.intercepts_ = workload.start(dtype)
    return model.set_params(**settings)


def with_sklearn(workload: Workload, epochs: int, dtype: str = "float32") -> Train:
    model = sklearn_network(workload, dtype, max_iter=epochs, n_iter_no_change=10**9)
    x, y = workload.data(dtype)
    factor = 1 if workload.classifies else 2  # Its squared error is halved.
    return lambda: [factor * loss for loss in model.fit(x, y).loss_curve_[-epochs:]]


def with_torch(workload: Workload, epochs: int, bfloat16: bool = False) -> Train:
    import torch
    from torch.nn import functional

    weights, biases = (
        [torch.tensor(array, requires_grad=True) for array in group] for group in workload.start()
    )
    optimizer = torch.optim.Adam(weights + biases, fused=True)
    x, y = map(torch.tensor, workload.data())

    def epoch() -> float:
        summed = 0.0
        for rows in torch.randperm(len(x)).split(workload.batch):
            values = x[rows]
            with torch.autocast("cpu", torch.bfloat16) if bfloat16 else contextlib.nullcontext():
                for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
                    values = torch.addmm(bias, values.relu() if index else values, weight)
            values = values.float()
            loss = (
                functional.cross_entropy(values, y[rows])
                if workload.classifies
                else functional.mse_loss(values[:, 0], y[rows])
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            summed += loss.item()
        return summed * workload.batch / len(x)

    return lambda: [epoch() for _ in range(epochs)]


def jax_forward(parameters: Any, x: Any, operands: str = "float32") -> Any:
    import jax

    for index, (weight, bias) in enumerate(zip(*parameters, strict=True)):
        x = (jax.nn.relu(x) if index else x).astype(operands)
        x = jax.numpy.matmul(x, weight.astype(operands), preferred_element_type="float32") + bias
    return x


def with_jax(workload: Workload, epochs: int, bfloat16: bool = False) -> Train:
    """The whole epoch is one jitted `lax.scan`."""
    import jax
    from jax import numpy as jnp

    def loss(parameters: Any, x: Any, y: Any) -> Any:
        raw = jax_forward(parameters, x, "bfloat16" if bfloat16 else "float32")
        if workload.classifies:
            return -jnp.take_along_axis(jax.nn.log_softmax(raw), y[:, None], axis=1).mean()
        return ((raw[:, 0] - y) ** 2).mean()

    def epoch(state: Any, x: Any, y: Any, batches: Any) -> Any:
        def step(state: Any, rows: Any) -> Any:
            parameters, first, second, count = state
            value, gradient = jax.value_and_grad(loss)(parameters, x[rows], y[rows])
            first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
            second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
            rate = 1e-3 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
            parameters = jax.tree.map(
                lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), parameters, first, second
            )
            return (parameters, first, second, count + 1), value

        state, values = jax.lax.scan(step, state, batches)
        return state, values.mean()

    compiled, rng = jax.jit(epoch, donate_argnums=0), np.random.default_rng(0)
    x, y = map(jnp.asarray, workload.data())
    start = jax.tree.map(jnp.array, workload.start())
    state = (start, jax.tree.map(jnp.zeros_like, start), jax.tree.map(jnp.zeros_like, start), jnp.float32(1))

    def train() -> list[float]:
        nonlocal state
        values = []
        for _ in range(epochs):
            state, value = compiled(
                state, x, y, rng.permutation(workload.rows).astype("int32").reshape(-1, workload.batch)
            )
            values.append(value)
        return [float(value) for value in values]

    return train
