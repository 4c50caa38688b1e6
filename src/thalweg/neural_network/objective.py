"""scikit-learn's scaling of the engine's losses."""

import numpy as np

from thalweg._engine.data import Examples
from thalweg._engine.measure import LossMeter
from thalweg.losses import Loss
from thalweg.neural_network.layers import Layers


class NonFiniteError(ValueError):
    def __init__(self, *_: object) -> None:
        # The first two sentences are what code written for scikit-learn matches.
        super().__init__(
            "Solver produced non-finite parameter weights. The input data may contain large values and "
            "need to be preprocessed. Scale X and y, or lower learning_rate_init."
        )


def reported_share(loss: Loss, outputs: int) -> float:
    """Every loss is descended as its sum over the outputs, but squared error is reported as their mean."""
    return 1 / outputs if loss.sums_outputs and loss.predicts_values else 1.0


def for_meter(examples: Examples) -> Examples:
    """The engine's meters want weights with a mean of 1."""
    return examples if examples.weights is None else examples.subset(np.flatnonzero(examples.weights))


class ReportedLoss:
    """Call it for the loss on some examples, without the penalty, on the scale of `loss_curve_`."""

    def __init__(self, layers: Layers, loss: Loss, examples: Examples, n_jobs: int | None) -> None:
        outputs = layers.architecture.outputs
        self._meter = LossMeter(layers.state, loss, for_meter(examples), n_jobs)
        self._scale = reported_share(loss, outputs) * (1 if loss.sums_outputs else outputs)

    def __call__(self) -> float:
        return self._scale * self._meter()
