"""Adam and SGD as scikit-learn sets them up, on the engine's trainer."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from thalweg import schedules
from thalweg._base.checks import Array
from thalweg._engine.data import Examples, SparseRows
from thalweg._engine.trainer import Trainer
from thalweg.losses import Loss
from thalweg.neural_network.layers import Layers
from thalweg.neural_network.objective import reported_share
from thalweg.neural_network.settings import Settings
from thalweg.optimizers import SGD, Adam

_CONSTANT = schedules.get("constant")
_LEAST_ADAPTIVE_RATE, _ADAPTIVE_DIVISOR = 1e-6, 5


class Descent:
    """An optimiser and its progress. As in scikit-learn, its settings are fixed when it is made."""

    def __init__(self, settings: Settings, layers: Layers) -> None:
        adam = settings.solver == "adam"
        self._optimizer = (
            Adam(settings.beta_1, settings.beta_2, settings.epsilon)
            if adam
            else SGD(nesterov=bool(settings.nesterovs_momentum))
        )
        self._first_decay = settings.beta_1 if adam else settings.momentum
        self.schedule = "constant" if adam else settings.learning_rate
        self.rate = self._first_rate = float(settings.learning_rate_init)
        self._power, self._steps = settings.power_t, 0
        self.sizes = layers.architecture.sizes
        self._moments: tuple[Array, ...] = ()
        self._trainer: Trainer | None = None
        self._built_for: tuple[Any, ...] = ()

    def to_plain(self) -> dict[str, Any]:
        """Its settings and progress with no private class among them, for a pickle."""
        return vars(self) | {"_trainer": None, "_built_for": ()}

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> Self:
        descent = cls.__new__(cls)
        vars(descent).update(fields)
        return descent

    def release(self) -> None:
        """Let go of the trainer, and so of the data that it is bound to."""
        self._trainer, self._built_for = None, ()

    def checkpoint(self, layers: Layers) -> Callable[[], None]:
        """Returns what puts the parameters and this optimiser back as they are now."""
        fields = vars(self).copy()
        saved = [(array, array.copy()) for array in (layers.parameters, *self._moments)]

        def restore() -> None:
            self.__dict__ = fields
            for array, values in saved:
                array[...] = values

        return restore

    def trainer(
        self, settings: Settings, layers: Layers, loss: Loss, examples: Examples, batch_size: int
    ) -> Trainer:
        """Kept from call to call, as building one takes longer than a small batch's step."""
        sparse = isinstance(examples.x, SparseRows)
        wanted = (layers, loss, batch_size, sparse, settings.n_jobs, settings.precision, settings.dropout)
        if self._trainer is None or wanted != self._built_for:
            self._trainer, self._built_for = self._build(settings, layers, loss, batch_size, sparse), wanted
        self._trainer.set_weight_decay(settings.alpha / 2)
        self._share = reported_share(loss, layers.architecture.outputs)
        return self._trainer

    def _build(
        self, settings: Settings, layers: Layers, loss: Loss, batch_size: int, sparse: bool
    ) -> Trainer:
        first, second = (layers.architecture.allocate(layers.dtype) for _ in range(2))
        if self._moments:  # After a pickle they lack the padding that kernels read.
            first[...], second[...] = self._moments
        self._moments = (first, second)
        trainer = Trainer(
            layers.architecture,
            layers.parameters,
            (first, second),
            loss,
            self._optimizer,
            batch_size,
            n_jobs=settings.n_jobs,
            precision=settings.precision,
            sparse=sparse,
        )
        trainer.set_momentum(self._first_decay)  # scikit-learn admits 1, which `SGD` refuses.
        trainer.add_epsilon_before_correction()
        trainer.divide_by_batch_weight()
        trainer.sum_outputs()
        trainer.set_dropout(settings.dropout)
        for index in range(layers.architecture.depth):
            trainer.set_multipliers(f"biases.{index}", weight_decay=0)
        return trainer

    def epoch(self, trainer: Trainer) -> float:
        """One pass over the bound rows. Returns the loss with its penalty, as scikit-learn reports it."""
        trainer.set_schedule(_CONSTANT, self.rate, 0, 1)
        first_step = self._steps
        for progress in trainer.run(first_step):
            self._steps = first_step + progress.steps
        return self._share * progress.loss + progress.penalty

    def follow_schedule(self, rows_seen: int) -> None:
        if self.schedule == "invscaling":
            self.rate = self._first_rate / (rows_seen + 1) ** self._power

    def slow_down(self) -> bool:
        """Answer a stall with a lower rate, if the schedule has one left."""
        if self.schedule != "adaptive" or self.rate <= _LEAST_ADAPTIVE_RATE:
            return False
        self.rate /= _ADAPTIVE_DIVISOR
        return True


def without_weightless_batches(order: Array, weights: Array, batch_size: int) -> Array:
    """A batch whose weights are all zero has no mean loss, so it takes no step."""
    counts = np.logical_or.reduceat(weights[order] > 0, np.arange(0, len(order), batch_size))
    return order[counts.repeat(batch_size)[: len(order)]]
