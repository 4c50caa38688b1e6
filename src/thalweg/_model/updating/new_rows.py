"""New rows for a fitted model: checked, encoded, dealt into folds, and with the model made ready for them."""

import dataclasses

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.backend import Backend
from thalweg._model.dataset import Dataset
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.fitted import Model
from thalweg._model.members import monotonic
from thalweg._model.members.committee import Committee
from thalweg._model.rows import CountingRows, signal_of
from thalweg._model.settings import chosen_loss, settings_to_json
from thalweg._model.task import Classes, Task
from thalweg._model.updating.new_levels import with_new_levels
from thalweg._model.validation import folds
from thalweg._model.validation.drift import Expectations
from thalweg._model.validation.splitting import Clues, Structure, find_structure
from thalweg._model.weights import class_weights
from thalweg._settings import Settings
from thalweg.tables.schema import Encoded
from thalweg.tables.table import as_table

_FIXED_SETTINGS = ("hidden", "width", "depth", "activation", "members", "column_kinds")
_SPANS_OF_TIME = 10
_ROWS_TO_WIDEN_A_RANGE = 5
_ANEW = "Fit a new model on all the rows."


@dataclasses.dataclass(frozen=True, eq=False)
class NewRows:
    """The new rows that count, and then any for validation."""

    model: Model
    """It predicts as the earlier one does, with room for new levels and ranges."""
    encoded: Encoded
    target: Array
    weights: Array | None
    training_rows: int
    scored: Dataset
    positions: Array
    split: folds.Split
    held_out: str
    """Which rows are held out, in words."""
    suspicions: list[str]
    notices: list[str]


def prepare_new_rows(
    old: Model, backend: Backend, settings: Settings, seed: int, validation: Dataset | None
) -> NewRows:
    _check_settings(old, settings)
    if backend.is_sampled:
        raise ValueError(
            f"Going on from a model needs the new rows in memory, but these {backend.rows:,} are streamed. "
            "Give them to fit as a frame, or to the command line with --no-stream."
        )
    classifies, rng = isinstance(old.task, Classes), np.random.default_rng([seed, 12])
    training = CountingRows.of(backend.dataset, classifies)
    dataset, count = training.dataset, len(training.y)
    if count < 2:
        raise ValueError("Going on needs at least two rows, one of them to hold out, but there is 1 sample.")
    target = _encode_target(old.task, training)
    by_class = class_weights(old.task, target, dataset.weights, settings.class_weight)
    model, gained = (
        with_new_levels(old, as_table(dataset.inputs)) if isinstance(old.inputs, TableInputs) else (old, {})
    )
    encoded = model.inputs.encode(dataset.inputs)
    suspicions = [sentence for _, sentence in model.surprises(encoded)]
    model = dataclasses.replace(
        _widened(model, encoded, target).with_committees(list(map(_calibrated, model.committees))),
        settings=settings,
        target_names=dataset.target_names or old.target_names,
        weight_name=dataset.weight_name,
    )
    rows = training.encoded(encoded, target, by_class)
    if validation is None:
        signal, strata = signal_of(old.task, target), old.task.strata(target)
        clues = Clues(dataset, encoded, target, signal, strata, count, rng.random(count), None)
        units, held_out = _units(model, clues, seed)
        split = folds.in_folds("rows", units, strata, count, 0, rng)
    else:
        given = CountingRows.of(validation, classifies)
        held_target, held = _encode_target(old.task, given), model.inputs.encode(given.dataset.inputs)
        rows = rows.followed_by(given.encoded(held, held_target, by_class))
        split, held_out = folds.on_validation(count, rng.random(len(rows.target))), "the validation rows"
    # Each committee needs a network for each fold.
    split = dataclasses.replace(
        split, folds=split.folds[: min(len(each.networks) for each in model.committees)]
    )
    return NewRows(
        model=model,
        training_rows=count,
        scored=validation or backend.dataset,
        split=split.within(old.task.outputs, np.ones(len(rows.target), bool)),
        held_out=held_out,
        suspicions=suspicions,
        notices=[f"New levels of {name!r}: {levels:,}." for name, levels in gained.items()],
        **rows._asdict(),
    )


def _check_settings(old: Model, settings: Settings) -> None:
    given, had = (settings_to_json(vars(each)) for each in (settings, old.settings))
    changed = [name for name in _FIXED_SETTINGS if name in given and repr(given[name]) != repr(had.get(name))]
    if (loss := chosen_loss(settings)) and loss.to_json() != old.task.loss.to_json():
        changed.append("loss")
    if monotonic.directions(settings, old.inputs) != monotonic.directions(old.settings, old.inputs):
        changed.append("monotone constraints")
    if changed:
        raise ValueError(f"Going on from a model cannot change its {' or '.join(changed)}. {_ANEW}")


def _encode_target(task: Task, rows: CountingRows) -> Array:
    task.encode(rows.y, rows.dataset.locate, allow_new=True)  # Any other fault shows here.
    try:
        return task.encode(rows.y, rows.dataset.locate)
    except ValueError as error:
        raise ValueError(f"{error}. A fitted model cannot gain a class. {_ANEW}") from None


def _units(model: Model, clues: Clues, seed: int) -> tuple[Array, str]:
    """What is held out together, and that in words."""
    found: Structure = find_structure(model.inputs, clues, model.settings, seed)
    is_asked = clues.dataset.groups is not None or model.settings.group_column is not None
    # Groups that the networks read must be in training for their new levels to be learned.
    if found.has_groups and (is_asked or found.group_category is None):
        units, words = found.ties("groups", clues.dataset, clues.encoded, clues.keys).units, "in whole groups"
    elif found.time_name is not None:
        times = clues.encoded.numbers[:, found.time_number]
        spans = np.searchsorted(np.sort(times), times) * _SPANS_OF_TIME // len(times)
        units, words = folds.scatter(spans, seed), f"in spans of {found.time_name!r}, which is no forecast"
    else:
        units, words = found.ties("rows", clues.dataset, clues.encoded, clues.keys).units, "at random"
    if units.min() == units.max():
        units, words = clues.keys, "at random"
    return units, f"new rows, held out {words}"


def _calibrated(committee: Committee) -> Committee:
    """With the temperature and the offset moved into each network, which can then be trained by itself."""
    total, networks = committee.weights.sum(), []
    for network in committee.networks:
        state, last = network.state.copy(), network.architecture.depth - 1
        views = state.architecture.views(state.parameters)
        views[f"weights.{last}"] *= total
        views[f"biases.{last}"][...] = total * views[f"biases.{last}"] + committee.offset
        networks.append(dataclasses.replace(network, state=state, weight=float(network.weight / total)))
    return Committee(networks, [0.0] * len(committee.offset))


def _widened(model: Model, encoded: Encoded, target: Array) -> Model:
    """With ranges that also cover these rows: of predictions, of trends, and of what is no surprise."""
    task, trend, expectations = model.task, model.trend, model.expectations
    if not isinstance(task, Classes):
        least, most = task.least.copy(), task.most.copy()
        for column, values in enumerate(target.T):
            if len(known := values[~np.isnan(values)]):
                *_, low, high = task.loss.learn_scaling(known)
                # A floor at 0 stays, unless a value lies below it.
                least[column] = 0 if least[column] == 0 <= known.min() else min(least[column], low)
                most[column] = max(most[column], high)
        task = dataclasses.replace(task, least=least, most=most)
    if not (isinstance(model.inputs, TableInputs) and len(target) >= _ROWS_TO_WIDEN_A_RANGE):
        return dataclasses.replace(model, task=task)
    # Gaps sort last on either side.
    low, high = (
        side * np.sort(side * encoded.numbers, axis=0)[_ROWS_TO_WIDEN_A_RANGE - 1] for side in (1, -1)
    )
    if trend:
        least, most = np.fmin(trend.least, low[trend.numbers]), np.fmax(trend.most, high[trend.numbers])
        trend = dataclasses.replace(trend, least=least, most=most)
    if expectations:
        fresh = Expectations.learn(model.inputs.schema, encoded, ())
        usual, possible = (
            np.array([np.fmin(ends[0], low), np.fmax(ends[1], high)])
            for ends in (expectations.usual, expectations.possible)
        )
        empty_shares = np.maximum(expectations.empty_shares, fresh.empty_shares)
        expectations = Expectations(
            usual, possible, empty_shares, expectations.unseen_shares, fresh.empty_codes
        )
    return dataclasses.replace(model, task=task, trend=trend, expectations=expectations)
