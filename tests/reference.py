"""A plain float64 NumPy network: slow, obvious, and what the engine is tested against."""

import numpy as np
from scipy import special, stats

from thalweg import losses

ACTIVATIONS = {
    "identity": lambda z: (z, np.ones_like(z)),
    "relu": lambda z: (np.maximum(z, 0), 1.0 * (z > 0)),
    "leaky_relu": lambda z: (np.where(z > 0, z, 0.01 * z), np.where(z > 0, 1, 0.01)),
    "gelu": lambda z: (z * special.ndtr(z), special.ndtr(z) + z * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)),
    "silu": lambda z: (z * special.expit(z), special.expit(z) * (1 + z * special.expit(-z))),
    "tanh": lambda z: (np.tanh(z), 1 - np.tanh(z) ** 2),
    "logistic": lambda z: (special.expit(z), special.expit(z) * special.expit(-z)),
}
LINKS = {
    "identity": lambda z: z,
    "logistic": special.expit,
    "exp": np.exp,
    "softmax": lambda z: special.softmax(z, axis=1),
}


def row_losses(loss, z, y):
    """Each row's loss, and its gradient."""
    y, k = np.asarray(y, float).reshape(len(z), -1), z.shape[1]
    if loss.name == "cross_entropy":
        y = np.eye(k)[y[:, 0].astype(int)] if y.shape[1] == 1 else y
        y = y * (1 - loss.label_smoothing) + loss.label_smoothing / k
        return -(y * special.log_softmax(z, axis=1)).sum(axis=1), special.softmax(z, axis=1) - y
    if loss.name == "half_sum_squares":
        return ((z - y) ** 2).sum(axis=1) / 2, z - y
    if loss.name == "gaussian":
        mean, spread = z[:, 0::2], np.exp(z[:, 1::2])
        slope = np.stack([(mean - y) / spread**2, 1 - ((mean - y) / spread) ** 2], axis=2).reshape(z.shape)
        return -stats.norm.logpdf(y, mean, spread).mean(axis=1), slope / y.shape[1]
    if loss.name == "binary_cross_entropy":
        y = y * (1 - loss.label_smoothing) + loss.label_smoothing / 2
        value, slope = -y * special.log_expit(z) - (1 - y) * special.log_expit(-z), special.expit(z) - y
    elif loss.name == "quantile":
        levels, y = np.tile(loss.levels, y.shape[1]), y.repeat(len(loss.levels), axis=1)
        value, slope = np.maximum(levels * (y - z), (levels - 1) * (y - z)), (z > y) - levels
    elif loss.name == "huber":
        value, slope = special.huber(loss.delta, z - y), np.clip(z - y, -loss.delta, loss.delta)
    elif loss.name == "tweedie":
        p, a, b = np.exp(z), 1 - loss.power, 2 - loss.power
        value, slope = y**b / (a * b) - y * p**a / a + p**b / b, (p - y) * p**a
    else:
        value, slope = {
            "gamma": lambda: (y / np.exp(z) - np.log(y) + z - 1, 1 - y / np.exp(z)),
            "mse": lambda: ((z - y) ** 2, 2 * (z - y)),
            "mae": lambda: (abs(z - y), np.sign(z - y)),
            "poisson": lambda: (special.xlogy(y, y) - y * z - y + np.exp(z), np.exp(z) - y),
        }[loss.name]()
    return value.mean(axis=1), slope / k


def random_target(loss, rows, outputs, rng):
    loss = losses.get(loss)
    return {
        "cross_entropy": lambda: rng.integers(outputs, size=rows),
        "binary_cross_entropy": lambda: rng.integers(2, size=(rows, outputs)),
        "poisson": lambda: rng.poisson(2, (rows, outputs)),
        "gamma": lambda: rng.gamma(2, 1, (rows, outputs)),
        "tweedie": lambda: rng.gamma(rng.poisson(1, (rows, outputs))),
        "gaussian": lambda: rng.normal(size=(rows, outputs // 2)),
        "quantile": lambda: rng.normal(size=(rows, outputs // len(loss.levels))),
    }.get(loss.name, lambda: rng.normal(size=(rows, outputs)))()


def flat(*groups):
    return np.concatenate([array.ravel() for group in groups for array in group])


def parameters(net):
    """A flat copy of the weights and then the biases."""
    return flat(net.weights, net.biases)


def finite_differences(function, arrays, step=1e-6):
    slopes = []
    for array in arrays:
        for index in np.ndindex(array.shape):
            middle, values = array[index], []
            for array[index] in (middle + step, middle - step):
                values.append(function())
            array[index] = middle
            slopes.append((values[0] - values[1]) / (2 * step))
    return np.array(slopes)


class Reference:
    def __init__(self, net):
        self.weights = [np.array(weights, float) for weights in net.weights]
        self.biases = [np.array(biases, float) for biases in net.biases]
        self.activation = ACTIVATIONS[net.architecture.activation]
        self.loss, self.decay = net.objective, net.weight_decay

    def forward(self, x):
        inputs, slopes = [np.asarray(x, float)], []
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            value, slope = self.activation(inputs[-1] @ weights + biases)
            inputs.append(value)
            slopes.append(slope)
        return inputs, slopes, inputs[-1] @ self.weights[-1] + self.biases[-1]

    def infer(self, x):
        return self.loss.arrange(LINKS[self.loss.link](self.forward(x)[2]))

    def loss_and_gradient(self, x, y, shares=None):
        """The gradient is a list of the weights' arrays and then the biases'."""
        inputs, slopes, raw = self.forward(x)
        shares = np.full(len(x), 1 / len(x)) if shares is None else shares
        values, delta = row_losses(self.loss, raw, y)
        delta, by_weights, by_biases = delta * shares[:, None], [], []
        for index in reversed(range(len(self.weights))):
            by_weights.insert(0, inputs[index].T @ delta + 2 * self.decay * self.weights[index])
            by_biases.insert(0, delta.sum(axis=0) + 2 * self.decay * self.biases[index])
            if index:
                delta = delta @ self.weights[index].T * slopes[index - 1]
        return values @ shares + self.decay * (parameters(self) ** 2).sum(), by_weights + by_biases

    def train(self, x, y, batch_size, rates, optimizer, sample_weight=None):
        """Unshuffled steps, one for each rate."""
        arrays = self.weights + self.biases
        first, second = ([np.zeros_like(p) for p in arrays] for _ in range(2))
        weights = np.ones(len(x)) if sample_weight is None else sample_weight / sample_weight.mean()
        starts = range(0, len(x), batch_size)
        for step, rate in enumerate(rates, 1):
            rows = slice(starts[(step - 1) % len(starts)], starts[(step - 1) % len(starts)] + batch_size)
            gradient = self.loss_and_gradient(x[rows], y[rows], weights[rows] / len(x[rows]))[1]
            for p, g, m, v in zip(arrays, gradient, first, second, strict=True):
                if optimizer.family == "sgd":
                    m[...] = optimizer.momentum * m - rate * g
                    p += optimizer.momentum * m - rate * g if optimizer.nesterov else m
                    continue
                m += (1 - optimizer.beta1) * (g - m)
                v += (1 - optimizer.beta2) * (g * g - v)
                p *= 1 - rate * getattr(optimizer, "decoupled_decay", 0)
                p -= (
                    rate
                    * m
                    / (1 - optimizer.beta1**step)
                    / (np.sqrt(v / (1 - optimizer.beta2**step)) + optimizer.epsilon)
                )
