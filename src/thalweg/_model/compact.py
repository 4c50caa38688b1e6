"""One small network that an ensemble teaches, on given rows and on perturbed copies of them."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from thalweg import losses
from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.data import Examples
from thalweg._engine.threads import thread_count
from thalweg._model.encoding.inputs import Inputs, TableInputs, join_encoded, take_encoded
from thalweg._model.fitted import Model
from thalweg._model.members.committee import Committee, Network
from thalweg._model.members.design import Design
from thalweg._model.members.member import (
    BLANK,
    Member,
    Reading,
    architecture_for,
    columns_of,
    plan_for,
    starting_state,
)
from thalweg._model.members.monotonic import bounds_for
from thalweg._model.members.scheduler import Scheduler, Share, Stage, Status
from thalweg._model.task import Classes
from thalweg._model.updating.new_levels import feature_keys, keys_read
from thalweg._settings import Settings
from thalweg._training.fit import Fit
from thalweg.tables.schema import Encoded

_STUDENT = Design(
    "compact",
    (64, 64),
    "relu",
    epochs=24,
    learning_rate=0.1,
    largest_batch=256,
    ramps=((48, 1.0),),
    curve_width=2,
    curve_start=0.03,
    curve_rate=0.05,
    level_rate=0.5,
)
_COPIES, _LEAST_ROWS, _MOST_ROWS, _MOST_VALUES = 30, 20_000, 200_000, 2**25
_SAMPLE_ROWS, _CHECKED_ROWS = 256, 2000
_MOST_CURVES, _MOST_PROBED = 16, 256
_LEAST_SHARE = 0.002
"""A curve or the target statistics are worth their time from this share of the outputs' variance."""
_SWAPPED_SHARE, _UNSEEN_SHARE, _JITTER = 0.1, 0.02, 0.1
_LATER_SHARE = 0.05
_MOST_THREADS = 1024


def compact(
    model: Model,
    encoded: Encoded,
    seed: int,
    n_jobs: int | None,
    report: Callable[[Status], None] | None = None,
) -> Model:
    """The trend beyond the training range, remembered copies and monotone constraints carry over."""
    if len(encoded.numbers) < 2:
        raise ValueError(
            "A compact model is taught on rows like those that it will predict; give at least two."
        )
    rng, task = np.random.default_rng([seed, 16]), model.task
    teacher = dataclasses.replace(model, trend=None, recall=None)
    count = int(np.clip(_COPIES * len(encoded.numbers), _LEAST_ROWS, _MOST_ROWS))
    count = max(_SAMPLE_ROWS, min(count, _MOST_VALUES // (model.inputs.width + task.outputs)))
    given = take_encoded(encoded, rng.permutation(len(encoded.numbers))[: count // 2])
    given = model.trend.split(given)[0] if model.trend else given
    rows = join_encoded(given, _perturbed(model, given, count - len(given.numbers), rng))
    inputs, reading = _needed_features(teacher, given, n_jobs, rng)
    x = columns_of(inputs.features_of(rows), reading.columns)
    network = _taught(model, inputs, reading, x, teacher.raw(rows, n_jobs), n_jobs, rng, report)
    student = dataclasses.replace(
        model, inputs=inputs, committee=Committee([network], [0.0] * task.outputs), new_groups=None
    )
    if isinstance(inputs, TableInputs):  # With fewer curves, it could no longer be guessed.
        student.population = model.training_population
    fresh = _perturbed(model, given, min(count, _CHECKED_ROWS), rng)
    wanted, found = (each.raw(fresh, n_jobs) for each in (model, student))
    if task.loss.link == "softmax":  # Adding to all of a row's logits changes nothing.
        wanted, found = (each - each.mean(axis=1, keepdims=True) for each in (wanted, found))
    agreement = 1 - np.square(found - wanted).mean() / (wanted.var(axis=0).mean() or math.inf)
    student.split = (
        f"The scores are those of the ensemble that taught this network. On fresh, perturbed rows it follows "
        f"that ensemble's outputs with an R² of {agreement:.3f}. {model.split}"
    ).strip()
    return student


def _perturbed(model: Model, given: Encoded, count: int, rng: np.random.Generator) -> Encoded:
    """Copies in which a few cells come from other rows or are unseen, and numbers have moved a little."""
    rows, others = (take_encoded(given, rng.integers(len(given.numbers), size=count)) for _ in range(2))
    numbers = rows.numbers.astype(float, copy=False)
    # Half the copies keep their exact values, which target statistics look up.
    steps = _JITTER * rng.standard_normal(numbers.shape, FLOAT32) * (rng.random((count, 1)) < 0.5)
    if isinstance(model.inputs, TableInputs):
        steps[:, np.setdiff1d(np.arange(numbers.shape[1]), model.inputs.features.curved)] = 0
    with np.errstate(over="ignore", invalid="ignore"):
        numbers += np.nan_to_num(steps * (others.numbers - numbers), posinf=0, neginf=0)
    if not isinstance(model.inputs, TableInputs):
        return dataclasses.replace(rows, numbers=numbers)
    share = 2 * _SWAPPED_SHARE * rng.random((count, 1))
    rows = dataclasses.replace(rows, numbers=numbers)
    for part in ("numbers", "codes", "bags"):
        own = getattr(rows, part)
        np.copyto(own, getattr(others, part), where=rng.random(own.shape) < share)
    rows.codes[rng.random(rows.codes.shape) < _UNSEEN_SHARE] = 0
    if model.new_groups:
        rows.codes[rng.random(count) < _SWAPPED_SHARE, model.new_groups.category] = 0
    for number in _times(model, model.inputs):  # A forecast lies beyond the given rows.
        times = given.numbers[:, number]
        later = np.flatnonzero(rng.random(count) < _LATER_SHARE)
        numbers[later, number] += np.fmax.reduce(times) - np.fmin.reduce(times)
    return rows


def _times(model: Model, inputs: TableInputs) -> list[int]:
    """The numbers that networks, and not only a line, read unbent."""
    keys = feature_keys(inputs)
    deep = [each for each in model.networks if not (each.design and each.design.is_line)]
    return sorted(
        {number for each in deep for kind, number, _ in keys_read(each, keys) if kind == "straight"}
    )


def _needed_features(
    model: Model, given: Encoded, n_jobs: int | None, rng: np.random.Generator
) -> tuple[Inputs, Reading]:
    """Curves and target statistics take most of a prediction's time, so only those that matter stay."""
    old, none = model.inputs, np.empty(0, np.int64)
    if not isinstance(old, TableInputs):
        return old, Reading(np.arange(old.width), none, none)
    keys, times = feature_keys(old), _times(model, old)
    read = {key for network in model.networks for key in keys_read(network, keys)}
    read |= {("bent", number, 0) for kind, number, _ in read if kind == "straight" and number not in times}
    x = old.features_of(take_encoded(given, slice(_SAMPLE_ROWS)))
    intact = model.committee.raw(x, model.task.loss, n_jobs)

    def share(is_shuffled: list[bool]) -> float:
        shuffled = np.where(is_shuffled, np.roll(x, 1, axis=0), x)
        change = np.square(model.committee.raw(shuffled, model.task.loss, n_jobs) - intact).mean()
        return float(change / (2 * intact.var(axis=0).mean() or math.inf))

    curved = [number for kind, number, _ in keys if kind == "position" and (kind, number, 0) in read]
    shares = {
        number: share([key[1] == number and key[0] in ("bent", "position", "straight") for key in keys])
        for number in (curved if len(curved) <= _MOST_PROBED else [])
    }
    strongest = sorted(shares, key=lambda number: -shares[number])[:_MOST_CURVES]
    is_kept = np.isin(old.features.curved, [number for number in strongest if shares[number] >= _LEAST_SHARE])
    features = dataclasses.replace(
        old.features,
        curved=old.features.curved[is_kept],
        breaks=old.features.breaks[is_kept],
        places=old.features.places[is_kept],
        straight=np.array(times, np.int64),
    )
    keeps_statistics = share([key[0] == "statistic" for key in keys]) >= _LEAST_SHARE
    new = dataclasses.replace(old, features=features, statistics=old.statistics if keeps_statistics else None)
    kinds = np.array([key[0] if key in read else "unread" for key in feature_keys(new)])
    direct = np.flatnonzero(~np.isin(kinds, ["position", "code", "unread"]))
    positions, codes = (np.flatnonzero(kinds == kind) for kind in ("position", "code"))
    return new, Reading(direct if len(direct) else np.array([BLANK]), positions, codes)


def _taught(
    model: Model,
    inputs: Inputs,
    reading: Reading,
    x: Array,
    raw: Array,
    n_jobs: int | None,
    rng: np.random.Generator,
    report: Callable[[Status], None] | None,
) -> Network:
    task, taught = model.task, []
    # Probabilities let it spend nothing on how sure a sure row is. Otherwise raw outputs suit every loss.
    loss, target = (
        (task.validation_loss, task.loss.predict(raw)) if isinstance(task, Classes) else (losses.MSE(), raw)
    )
    design = _STUDENT
    architecture = architecture_for(design, inputs, reading, task.outputs)
    bounds = bounds_for(architecture, reading.columns, model.settings, inputs, task)
    examples = Examples.check(x, target, None, architecture, loss, FLOAT32)
    sample = x[rng.permutation(len(x))[:_SAMPLE_ROWS]]

    def start(member: Member, attempt: int, share: Share) -> tuple[Fit, None]:
        state = starting_state(architecture, design, sample, raw.mean(axis=0), rng, bounds)
        plan = plan_for(member, architecture, Settings(), len(x), share.threads, attempt)
        return Fit(state, loss, dataclasses.replace(plan, bounds=bounds), examples, None), None

    def keep(_: Member, fit: Fit, __: object) -> None:
        fit.state.forget_optimizer()
        taught.append(Network(fit.state, 1.0, fit.history, design, reading.columns))

    scheduler = Scheduler(thread_count(n_jobs, _MOST_THREADS), math.inf, True, None, report)
    scheduler.run(Stage([Member(0, design, None, design.epochs)], start, keep, is_needed=True), 1.0)
    scheduler.close()
    return taught[-1]
