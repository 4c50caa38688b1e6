"""`thalweg train`."""

import contextlib
import importlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import typer

from thalweg._base import checks
from thalweg._base.atomic import write_atomically
from thalweg._base.blas import one_blas_thread
from thalweg._engine.precision import Precision
from thalweg._model.backend import Backend
from thalweg._model.compact import compact
from thalweg._model.dataset import Dataset, Roles
from thalweg._model.ensemble import Ensemble, Outcome
from thalweg._model.fitted import Model
from thalweg._model.members.checkpoint import Checkpoint
from thalweg._model.members.progress import progress
from thalweg._model.members.running import Training, run_keeping_best
from thalweg._model.problem import Problem, prepare
from thalweg._model.settings import check_settings, chosen_loss
from thalweg._model.updating.new_rows import prepare_new_rows
from thalweg._model.updating.update import Update
from thalweg._settings import Settings, flag_of
from thalweg.cli import describe
from thalweg.cli.data import as_columns, read_dataset
from thalweg.cli.earlier import open_earlier
from thalweg.cli.large import open_backend
from thalweg.cli.outputs import Destination, check_outputs, save_somewhere
from thalweg.cli.request import Request
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import command, say, show, show_json
from thalweg.tables._cells import loose_key
from thalweg.tables.chunks import source_name


class _Stop(NamedTuple):
    """Why training ended early."""

    sentence: str
    exit_status: int


_INTERRUPTED = _Stop("Interrupted.", 128 + signal.SIGINT)


def train(request: Request, settings: Settings) -> None:
    # Containers and job queues end a process with SIGTERM, and wait a little before they kill it.
    with _handling(signal.SIGTERM, signal.default_int_handler), one_blas_thread():
        _train(request, settings)


def _train(request: Request, settings: Settings) -> None:
    earlier = None
    if request.earlier is not None:
        earlier, request, settings = open_earlier(request, settings)
    check_settings(settings, flag_of)
    checks.number("--checkpoint-every", request.checkpoint_every)
    destination = Destination.choose(request.out, request.data, resume=request.resume)
    is_remote = request.scheduler is not None and not os.path.exists(request.data)
    checkpoint = None if earlier else destination.checkpoint
    check_outputs([request.report], [request.earlier])  # The model alone may replace the earlier one.
    check_outputs(
        [destination.model if request.out is None else request.out, checkpoint, request.report],
        [None if is_remote else request.data, request.labels, request.validation, request.validation_labels],
    )
    if request.report:
        importlib.import_module("thalweg.report")  # A missing extra should stop the run now, not after it.

    reading = Saved(earlier).read_options(request.reading) if earlier else request.reading
    roles = Roles(request.target or [], request.weight, reading=reading)
    training: Training
    with open_backend(request, roles, settings) as backend:
        for notice in backend.notices:
            say(notice)
        if earlier:
            training = _update(earlier, request, settings, roles, backend)
            stop = _run(training, settings)
        else:
            problem = _prepare(request, settings, roles, backend)
            kept_progress = _checkpoint(request, checkpoint, problem)
            with backend.feeding(problem) as feeder:
                training = Ensemble(problem, feeder, kept_progress)
                stop = _run(training, settings)
    with _uninterrupted():
        outcome = training.finish()
        if request.compact and not stop:
            outcome, stop = _compacted(outcome, backend.dataset, settings)
        wanted = destination.settle(interrupted=stop is not None)
        saved = save_somewhere(outcome.model.save, wanted, say)
    if stop:
        say(f"{stop.sentence} The best model so far is saved in {saved}.")
        if checkpoint and checkpoint.exists():
            say("To finish the run, give the same command with --resume.")
    elif checkpoint:
        with contextlib.suppress(OSError):  # Its disk may be gone.
            checkpoint.unlink()
    _show_result(request, outcome.model, saved, stop is not None)
    if request.report:  # Last, so that a fault here cannot hide where the model went.
        _write_report(Path(request.report), outcome, source_name(request.data))
    if not request.json:
        show(f"Next: {command('predict', saved, request.data)}")
    if stop or saved != wanted:  # A script must not go on with an older model under the wanted name.
        raise typer.Exit(stop.exit_status if stop else 1)


def _prepare(request: Request, settings: Settings, roles: Roles, backend: Backend) -> Problem:
    """Learn from the training rows, and tell what was understood."""
    training, validation = backend.dataset, _validation(request, roles)
    _check_kinds(settings, training)
    classifies = _classifies(request, settings, training)
    problem = prepare(backend, settings, checks.seed(settings.random_state), classifies, validation)
    rows = backend.rows if backend.is_sampled else problem.training_rows
    say(f"Training on {rows:,} rows of {source_name(request.data)}")
    say(describe.task_line(problem.task, problem.target_names))
    say(
        *describe.input_lines(problem.inputs, brief=True),
        *describe.constraint_lines(settings, problem.inputs),
    )
    for notice in [*problem.notices, *(f"Warning: {each}" for each in problem.suspicions)]:
        say(notice)
    return problem


def _update(earlier: Model, request: Request, settings: Settings, roles: Roles, backend: Backend) -> Update:
    seed = checks.seed(settings.random_state)
    rows = prepare_new_rows(earlier, backend, settings, seed, _validation(request, roles))
    say(f"Going on from {request.earlier} with {rows.training_rows:,} rows of {source_name(request.data)}")
    for notice in [*rows.notices, *(f"Warning: {each}" for each in rows.suspicions)]:
        say(notice)
    return Update(rows, seed)


def _compacted(outcome: Outcome, training: Dataset, settings: Settings) -> tuple[Outcome, _Stop | None]:
    """If teaching is cut short, the ensemble is what is kept."""
    model, seed = outcome.model, checks.seed(settings.random_state)
    say("Teaching one compact network")
    try:
        with _interruptible(), progress(None) as report:
            small = compact(model, model.inputs.encode(training.inputs), seed, settings.n_jobs, report)
    except KeyboardInterrupt:
        return outcome, _INTERRUPTED
    except (ArithmeticError, MemoryError) as error:
        return outcome, _Stop(f"Teaching failed ({error!r}).", 1)
    return outcome._replace(model=small), None


def _validation(request: Request, roles: Roles) -> Dataset | None:
    needs_labels = request.validation is not None and request.labels is not None
    if (request.validation_labels is not None) != needs_labels:
        raise ValueError(
            "--validation-labels goes with --validation and --labels; give all three or omit it."
        )
    if request.validation is None:
        return None
    return read_dataset(request.validation, roles, request.validation_labels, is_validation=True)


def _classifies(request: Request, settings: Settings, training: Dataset) -> bool:
    if request.task:
        return request.task == "classes"
    loss = chosen_loss(settings)
    return loss.predicts_classes if loss else training.looks_like_classes


def _check_kinds(settings: Settings, training: Dataset) -> None:
    set_aside = {loose_key(name): name for name in [*training.target_names, training.weight_name] if name}
    for name in settings.column_kinds or {}:
        if name not in as_columns(training.inputs, "--kind or --drop") and loose_key(name) in set_aside:
            found = set_aside[loose_key(name)]
            raise ValueError(f"--kind and --drop are for inputs, and {found!r} is the target or the weight.")


def _checkpoint(request: Request, path: Path | None, problem: Problem) -> Checkpoint | None:
    if path is None:
        return None
    exists = path.exists()
    checkpoint = Checkpoint(path, problem, request.checkpoint_every, say, resume=request.resume and exists)
    if request.resume:
        say(f"Resuming from {path}" if exists else f"There is no {path}, so training starts afresh.")
    elif exists:
        say(f"Starting afresh, in place of the unfinished run in {path}; --resume would go on with it.")
    return checkpoint


def _run(training: Training, settings: Settings) -> _Stop | None:
    if settings.precision not in (None, "mixed", Precision(settings.precision).arithmetic):
        say(f"This CPU has no {settings.precision}, so training is in float32.")
    try:
        with progress(settings.time_limit) as report:
            failure = run_keeping_best(training, report)
    except KeyboardInterrupt:
        if not training.has_model:
            say("Interrupted before there was a model to keep.")
            raise typer.Exit(_INTERRUPTED.exit_status) from None
        return _INTERRUPTED
    return _Stop(failure, 1) if failure else None


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    with (
        _handling(signal.SIGINT, signal.default_int_handler),
        _handling(signal.SIGTERM, signal.default_int_handler),
    ):
        yield


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """An impatient Ctrl-C must not cost the model that is being saved."""
    with _handling(signal.SIGINT, signal.SIG_IGN), _handling(signal.SIGTERM, signal.SIG_IGN):
        yield


@contextlib.contextmanager
def _handling(number: signal.Signals, handler: Any) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def _write_report(path: Path, outcome: Outcome, title: str) -> None:
    from thalweg.report import render

    page = render(outcome, title=Path(title).name)
    write_atomically(path, page.encode(errors="replace"))
    say(f"Wrote the report to {path}")


def _show_result(request: Request, model: Model, saved: Path, interrupted: bool) -> None:
    if request.json:
        files = {"model": str(saved), "report": request.report, "interrupted": interrupted}
        show_json(files | describe.facts(model))
        return
    show(*describe.held_out_lines(model))
    if request.weight or model.settings.class_weight:
        show("These scores count each row by its weight.")
    show(f"Saved the model in {saved}")
