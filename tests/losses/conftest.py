import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data(rng):
    """50 rows of 3 inputs and 2 smooth targets."""
    x = rng.normal(size=(50, 3))
    return x, np.sin(x[:, :2]) + x[:, 2:]
