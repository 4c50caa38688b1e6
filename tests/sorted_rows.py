"""A table in the worst order for training a piece at a time."""

import numpy as np
import polars as pl
from sklearn.metrics import log_loss


def sorted_by_label(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.standard_normal((3, rows))
    value = a * b + a + 0.3 * noise
    label = np.array(["high", "low", "middle"])[np.select([value > 0.5, value < -0.5], [0, 1], 2)]
    return pl.DataFrame({"a": a.round(4), "b": b.round(4), "label": label}).sort("label", maintain_order=True)


def cross_entropy(model):
    """On fresh rows."""
    test = sorted_by_label(5000, seed=1)
    return log_loss(test["label"].to_numpy(), model.predict_proba(test))
