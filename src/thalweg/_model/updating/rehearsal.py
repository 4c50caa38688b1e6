"""Standing in for earlier rows, which a model does not keep: made-up rows with its own answers."""

import dataclasses

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._model.encoding.inputs import TableInputs, take_encoded
from thalweg._model.fitted import Model
from thalweg.losses import Loss
from thalweg.tables.schema import Encoded

_MOST_SOFT_CLASSES = 64  # Beyond this, a probability for each row and class would outweigh the rows.
_MEDIAN_SHARE = 0.1
_ROWS_TO_BE_MISSED = 10
_TAIL = 0.5  # How far beyond the outer quantiles, in spreads of the target.


def made_up_rows(model: Model, new: Encoded, count: int, rng: np.random.Generator) -> Encoded:
    """Rows like the earlier ones. What the model holds no description of comes from the `new` rows."""
    some, others = (take_encoded(new, rng.integers(len(new.numbers), size=count)) for _ in range(2))
    if not isinstance(model.inputs, TableInputs):
        shares = rng.random((count, 1), FLOAT32)
        return dataclasses.replace(some, numbers=shares * some.numbers + (1 - shares) * others.numbers)
    rows = model.training_population.make_up(model.inputs, count, rng)
    if model.population is None:  # Format 1 does not tell the two values of a two-valued number.
        is_unknown = np.ones(rows.numbers.shape[1], bool)
        is_unknown[model.inputs.features.curved] = False
        is_borrowed = is_unknown & (rng.random(rows.numbers.shape) > _MEDIAN_SHARE)
        rows.numbers[is_borrowed] = some.numbers[is_borrowed]
    return dataclasses.replace(rows, bags=others.bags)


def are_among(model: Model, made_up: Encoded, new: Encoded) -> Array:
    """Which made-up rows lie where there are new rows too. That the dates are earlier does not count."""
    if not isinstance(model.inputs, TableInputs):
        return np.ones(len(made_up.numbers), bool)
    dates = {column.name for column in model.inputs.schema.columns if column.kind == "date"}
    is_dated = np.array([name in dates for name in model.inputs.schema.number_sources], bool)
    is_beyond = (made_up.numbers < np.fmin.reduce(new.numbers)) | (
        made_up.numbers > np.fmax.reduce(new.numbers)
    )
    is_apart = (is_beyond & ~is_dated).any(axis=1)
    for codes, new_codes in zip(made_up.codes.T, new.codes.T, strict=True):
        # A rare level is absent by chance.
        is_common = np.bincount(codes)[codes] * len(new_codes) >= _ROWS_TO_BE_MISSED * len(codes)
        is_apart |= is_common & ~np.isin(codes, new_codes)
    return np.asarray(~is_apart)


def targets_with_answers(loss: Loss, target: Array, raw: Array, rng: np.random.Generator) -> Array:
    """The true `target`, followed by targets for which the loss is least at the outputs `raw`."""
    answers, outputs = loss.predict(raw), raw.shape[1]
    if loss.link == "softmax" and outputs <= _MOST_SOFT_CLASSES:
        target = target == np.arange(outputs)
    elif loss.link == "softmax":
        answers = (raw + rng.gumbel(size=raw.shape)).argmax(axis=1)[:, None]
    elif loss.predicts_spread:
        answers = rng.normal(answers[:, 0::2], answers[:, 1::2])
    elif len(levels := loss.quantile_levels) > 1:
        quantiles = answers.reshape(len(raw), -1, len(levels))
        edges = np.concatenate([quantiles[..., :1] - _TAIL, quantiles, quantiles[..., -1:] + _TAIL], axis=2)
        piece = np.searchsorted(levels, rng.random((*quantiles.shape[:2], 1)))
        low, high = (np.take_along_axis(edges, piece + end, axis=2)[..., 0] for end in (0, 1))
        answers = low + rng.random(low.shape) * (high - low)
    return np.vstack([target, answers], dtype=FLOAT32, casting="unsafe")
