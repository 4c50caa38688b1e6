"""The networks and synthetic data that every library is given."""

import itertools
from typing import Any, NamedTuple

import numpy as np


class Workload(NamedTuple):
    rows: int
    sizes: tuple[int, ...]
    batch: int

    @property
    def classifies(self) -> bool:
        return self.sizes[-1] > 1

    @property
    def loss(self) -> str:
        return "cross_entropy" if self.classifies else "mse"

    @property
    def operations(self) -> int:
        """Floating-point operations in an epoch's products."""
        products = [inputs * units for inputs, units in itertools.pairwise(self.sizes)]
        return 2 * self.rows * (3 * sum(products) - products[0])

    def data(self, dtype: str = "float32") -> tuple[Any, Any]:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((self.rows, self.sizes[0]), dtype)
        z = x @ rng.standard_normal((self.sizes[0], self.sizes[-1]), dtype) / self.sizes[0] ** 0.5
        return x, z.argmax(axis=1) if self.classifies else np.tanh(z[:, 0])

    def start(self, dtype: str = "float32") -> tuple[list[Any], list[Any]]:
        """The weights and biases that every library starts from."""
        rng, shapes = np.random.default_rng(1), list(itertools.pairwise(self.sizes))
        weights = [rng.normal(0, shape[0] ** -0.5, shape).astype(dtype) for shape in shapes]
        return weights, [np.zeros(units, dtype) for _, units in shapes]


WORKLOADS = {
    "tiny": Workload(1024, (8, 32, 32, 1), 32),
    "default": Workload(20_000, (16, 100, 26), 200),
    "table": Workload(25_600, (32, 256, 256, 256, 1), 256),
    "image": Workload(25_600, (784, 256, 128, 10), 128),
    "wide": Workload(8192, (512, 1024, 1024, 10), 512),
}


def untuned(seed: int, count: int = 8) -> dict[str, Workload]:
    """Random shapes, with odd widths and batches up to 200."""
    rng, shapes = np.random.default_rng(seed), {}
    for _ in range(count):
        *sizes, batch = (int(size) | 1 for size in rng.integers(5, 200, rng.integers(3, 6)))
        sizes.append(int(rng.choice([1, 3, 7, 21])))
        shapes[f"{'-'.join(map(str, sizes))}, batch {batch}"] = Workload(
            10_000 // batch * batch, tuple(sizes), batch
        )
    return shapes
