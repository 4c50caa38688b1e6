"""What happens between epochs: scikit-learn's shuffles, records and stopping rules."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.data import Examples, all_finite
from thalweg.losses import Loss
from thalweg.neural_network.descent import Descent, without_weightless_batches
from thalweg.neural_network.layers import Layers
from thalweg.neural_network.objective import NonFiniteError
from thalweg.neural_network.settings import Settings

_AUTOMATIC_BATCH = 200


class Validation(NamedTuple):
    """Measures of the held-out rows at the current weights. None stands for one that is not wanted."""

    score: Callable[[], float] | None = None
    loss: Callable[[], float] | None = None


class Epochs(Settings):
    """The part of an estimator that runs the stochastic solvers."""

    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: float | None
    validation_scores_: list[float] | None
    best_validation_score_: float | None
    validation_loss_curve_: list[float] | None
    _stalled_epochs: int
    _dropout_seed: int
    _descent: Descent

    def _open_records(self, validation: Validation) -> None:
        """Go on with the records that there are, and begin those that are missing."""
        known = vars(self)
        for name, start in (("t_", 0), ("_stalled_epochs", 0), ("loss_curve_", [])):
            known.setdefault(name, start)
        for name, wanted, first in (
            ("best_loss_", not validation.score, math.inf),
            ("best_validation_score_", validation.score, -math.inf),
            ("validation_scores_", validation.score, []),
            ("validation_loss_curve_", validation.loss, []),
        ):
            if known.get(name) is None:
                known[name] = first if wanted else None

    def _batch_rows(self, rows: int) -> int:
        if isinstance(self.batch_size, str):
            return min(_AUTOMATIC_BATCH, rows)
        if self.batch_size > rows:
            warnings.warn(
                f"Got `batch_size` {self.batch_size}, larger than sample size {rows}: it is clipped.",
                stacklevel=5,
            )
        return min(int(self.batch_size), rows)

    def _run_epochs(
        self,
        layers: Layers,
        loss: Loss,
        examples: Examples,
        validation: Validation,
        shuffle: Callable[[Array], None],
        epochs: int,
    ) -> bool:
        """Train for up to `epochs`, and say whether they ran out before a stopping rule was met."""
        self._open_records(validation)
        order = np.arange(len(examples)) if examples.rows is None else examples.rows
        weights, batch_size = examples.weights, self._batch_rows(len(order))
        trainer = self._descent.trainer(self, layers, loss, examples, batch_size)
        trainer.bind(examples, order)
        trainer.set_seed(self._dropout_seed + self.t_ if self.dropout else 0)
        some_weightless = weights is not None and not weights.all()
        best = layers.parameters.copy() if validation.score else None
        self.n_iter_, going, improved = 0, True, False
        try:
            with trainer:
                while going and self.n_iter_ < epochs:
                    if self.shuffle:
                        shuffle(order)
                    if weights is not None and some_weightless:
                        trainer.bind(examples, without_weightless_batches(order, weights, batch_size))
                    self._record(self._descent.epoch(trainer), len(order), validation)
                    if validation.score is None:
                        self._judge_loss()
                    elif self._judge_score(validation.score) and best is not None:
                        best[...], improved = layers.parameters, True
                    going = self._goes_on()
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=4)
            going = False
        # As in scikit-learn, a warm start that never beats the earlier score keeps its last weights.
        if best is not None and (improved or self._last_score_failed()):
            layers.parameters[...] = best
        if not all_finite(layers.parameters):
            raise NonFiniteError
        return going

    def _record(self, loss: float, rows: int, validation: Validation) -> None:
        self.n_iter_ += 1
        self.t_ += rows
        self.loss_ = loss
        self.loss_curve_.append(loss)
        self._say(f"Iteration {self.n_iter_}, loss = {loss:.8f}")
        if validation.loss and self.validation_loss_curve_ is not None:
            self.validation_loss_curve_.append(validation.loss())

    def _judge_loss(self) -> None:
        assert self.best_loss_ is not None
        if not math.isfinite(self.loss_):
            raise NonFiniteError
        self._stalled_epochs = self._stalled_epochs + 1 if self.loss_ > self.best_loss_ - self.tol else 0
        self.best_loss_ = min(self.best_loss_, self.loss_)

    def _judge_score(self, measure: Callable[[], float]) -> bool:
        """Record the validation score, and say whether it is the best so far."""
        assert self.validation_scores_ is not None
        assert self.best_validation_score_ is not None
        score, best = measure() if math.isfinite(self.loss_) else math.nan, self.best_validation_score_
        self.validation_scores_.append(score)
        self._say(f"Validation score: {score:f}")
        self._stalled_epochs = 0 if score >= best + self.tol else self._stalled_epochs + 1
        self.best_validation_score_ = max(best, score)
        return score > best

    def _last_score_failed(self) -> bool:
        return not (self.validation_scores_ and math.isfinite(self.validation_scores_[-1]))

    def _goes_on(self) -> bool:
        if not math.isfinite(self.loss_):
            warnings.warn(
                f"The loss overflowed in epoch {self.n_iter_}, so the best weights before it are kept. "
                "Scale X and y, or lower learning_rate_init.",
                RuntimeWarning,
                stacklevel=5,
            )
            return False
        descent = self._descent
        descent.follow_schedule(self.t_)
        if self._stalled_epochs <= self.n_iter_no_change:
            return True
        stall = (
            f"{'Validation score' if self.early_stopping else 'Training loss'} did not improve more than "
            f"tol={self.tol:f} for {self.n_iter_no_change} consecutive epochs."
        )
        if descent.slow_down():
            self._say(f"{stall} Setting learning rate to {descent.rate:f}")
            self._stalled_epochs = 0
            return True
        reason = "Learning rate too small. " if descent.schedule == "adaptive" else ""
        self._say(f"{stall} {reason}Stopping.")
        return False

    def _say(self, line: str) -> None:
        if self.verbose:
            print(line)
