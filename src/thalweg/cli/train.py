"""`thalweg train`."""

import contextlib
import dataclasses
import importlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import typer

from thalweg import losses
from thalweg._base import checks
from thalweg._base.atomic import write_atomically
from thalweg._model.checkpoint import Checkpoint
from thalweg._model.ensemble import Ensemble, Outcome
from thalweg._model.fitted import Model
from thalweg._model.problem import ClassWeight, Labelled, Problem
from thalweg._model.recipe import Options
from thalweg._model.task import is_for_classes
from thalweg.cli import describe
from thalweg.cli.arguments import parse_numbers, parse_pairs
from thalweg.cli.data import Answered, as_columns
from thalweg.cli.large import backend_for
from thalweg.cli.outputs import Destination, check_outputs
from thalweg.cli.progress import progress
from thalweg.cli.request import Request
from thalweg.cli.terminal import command, say, show, show_json
from thalweg.streaming.source import Source
from thalweg.streaming.survey import Backend
from thalweg.tables.files import source_name
from thalweg.tables.table import Table, quoted

_INTERRUPTED = 128 + signal.SIGINT


class _Prepared(NamedTuple):
    ensemble: Ensemble
    training: Answered
    """If the data is streamed, a sample of it."""
    held_out: Answered
    """The data that an outcome's rows are of."""


def train(request: Request) -> None:
    options = _options(request)
    destination = Destination.choose(request.out, request.data, resume=request.resume)
    is_remote = request.scheduler is not None and not os.path.exists(request.data)
    check_outputs(
        [destination.model if request.out is None else request.out, destination.checkpoint, request.report],
        [None if is_remote else request.data, request.labels, request.validation, request.validation_labels],
    )
    if request.report:
        importlib.import_module("thalweg.report")  # A missing extra should stop the run now, not after it.

    with (
        backend_for(request) as backend,
        _streamed(request, options, destination, backend)
        if backend
        else contextlib.nullcontext(_in_memory(request, options, destination)) as prepared,
    ):
        ensemble, training, held_out = prepared
        interrupted = _run(ensemble)
    with _uninterrupted():
        outcome = ensemble.finish()
        outcome.model.notes.update(targets=list(training.answers.names), weight=training.weight)
        saved = destination.settle(interrupted=interrupted)
        outcome.model.save(saved)
    if interrupted:
        say(f"Interrupted. The best model so far is saved in {saved}.")
        if destination.checkpoint and destination.checkpoint.exists():
            say("To finish the run, give the same command with --resume.")
    elif destination.checkpoint:
        destination.checkpoint.unlink(missing_ok=True)
    _show_result(request, outcome.model, saved, interrupted)
    if request.report:  # Last, so that a fault here cannot hide where the model went.
        _write_report(Path(request.report), outcome, held_out, source_name(request.data))
    if not request.json:
        show(f"Next: {command('predict', saved, request.data)}")
    if interrupted:
        raise typer.Exit(_INTERRUPTED)


def _in_memory(request: Request, options: Options, destination: Destination) -> _Prepared:
    training = Answered.read(request.data, request.target, request.labels, request.weight)
    validation = _validation(request, training)
    classifies = _classifies(request, options, training)
    problem = Problem.prepare(
        _labelled(request, training, classifies),
        classifies,
        options,
        validation=None if validation is None else validation.labelled(classifies),
        class_weight=_class_weight(request.class_weight),
        kinds=_kinds(request),
    )
    _announce(request, problem, training, len(problem.training.x))
    ensemble = Ensemble(problem, _checkpoint(request, destination.checkpoint, problem))
    return _Prepared(ensemble, training, validation or training)


@contextlib.contextmanager
def _streamed(
    request: Request, options: Options, destination: Destination, backend: Backend
) -> Iterator[_Prepared]:
    source = Source(request.target or [], request.weight, _kinds(request), request.seed)
    class_weight = _class_weight(request.class_weight)
    say(f"Reading {source_name(request.data)} to learn its columns")
    survey = backend.survey(request.data, source)
    if survey.sample.unanswered:
        say(f"Left out {survey.sample.unanswered:,} rows that have no {quoted(source.targets)}.")
    training = Answered.of(survey.sample.table, request.data, source.targets, None, request.weight)
    validation = _validation(request, training)
    survey = survey.validated_on(validation and validation.rows)
    classifies = _classifies(request, options, training)
    _labelled(request, training, classifies)
    problem = survey.problem(classifies, options, class_weight)
    _announce(request, problem, training, survey.sample.rows)
    checkpoint = _checkpoint(request, destination.checkpoint, problem)
    held_out = validation or Answered.of(survey.held_out, request.data, source.targets, None, request.weight)
    with backend.ensemble(survey, problem, class_weight, checkpoint) as ensemble:
        yield _Prepared(ensemble, training, held_out)


def _announce(request: Request, problem: Problem, training: Answered, rows: int) -> None:
    say(f"Training on {rows:,} rows of {source_name(request.data)}")
    say(describe.task_line(problem.task, training.answers.names))
    say(*describe.input_lines(problem.inputs, brief=True))


def _options(request: Request) -> Options:
    loss = None if request.loss is None else losses.get(request.loss)
    if request.quantiles is not None:
        if request.loss not in (None, "quantile"):
            raise ValueError(f"--quantiles goes with the loss quantile, not {request.loss}.")
        loss = losses.Quantile(parse_numbers("--quantiles", request.quantiles, float, "0.1,0.5,0.9"))
    hidden = None if request.hidden is None else parse_numbers("--hidden", request.hidden, int, "256,128")
    for units in hidden or ():
        checks.whole_number("Each layer of --hidden", units)
    checks.number("--checkpoint-every", request.checkpoint_every)
    names = {field.name for field in dataclasses.fields(Options)}
    chosen = {name: value for name, value in vars(request).items() if name in names}
    chosen.update(loss=loss, hidden=hidden, random_state=request.seed, n_jobs=request.threads)
    return Options(**chosen)


def _validation(request: Request, training: Answered) -> Answered | None:
    if (request.validation_labels is not None) != (
        request.validation is not None and training.has_label_file
    ):
        raise ValueError(
            "--validation-labels goes with --validation and --labels; give all three or omit it."
        )
    if request.validation is None:
        return None
    return Answered.read(
        request.validation, request.target, request.validation_labels, training.weight, weight_optional=True
    )


def _classifies(request: Request, options: Options, training: Answered) -> bool:
    if request.task:
        return request.task == "classes"
    return is_for_classes(losses.get(options.loss)) if options.loss else training.look_like_classes


def _kinds(request: Request) -> dict[str, str]:
    kinds = parse_pairs("--kind", request.kind or [], str, "zip=category")
    return kinds | dict.fromkeys(request.drop or [], "ignore")


def _labelled(request: Request, training: Answered, classifies: bool) -> Labelled:
    """The training rows, once the options about their columns are found to fit them."""
    labelled = training.labelled(classifies)
    for name in _kinds(request):
        if (found := as_columns(training.rows, "--kind or --drop").find(name)) not in labelled.data.names:
            raise ValueError(f"--kind and --drop are for inputs, and {found!r} is the target or the weight.")
    if isinstance(labelled.data, Table) and not labelled.data.names:
        raise ValueError(f"{labelled.data.title} has no column to predict from.")
    return labelled


def _class_weight(texts: list[str] | None) -> ClassWeight:
    if texts == ["balanced"]:
        return "balanced"
    return parse_pairs("--class-weight", texts or [], float, "yes=5, or is the word balanced") or None


def _checkpoint(request: Request, path: Path | None, problem: Problem) -> Checkpoint | None:
    if path is None:
        return None
    exists = path.exists()
    checkpoint = Checkpoint(path, problem, request.checkpoint_every, resume=request.resume and exists)
    if request.resume:
        say(f"Resuming from {path}" if exists else f"There is no {path}, so training starts afresh.")
    elif exists:
        say(f"Starting afresh, in place of the unfinished run in {path}; --resume would go on with it.")
    return checkpoint


def _run(ensemble: Ensemble) -> bool:
    """Train, and tell whether Ctrl-C cut it short."""
    options = ensemble.problem.options
    if options.precision == "bfloat16" and not ensemble.bfloat16:
        say("This CPU has no bfloat16, so training is in float32.")
    try:
        with progress(options.time_limit) as report:
            ensemble.run(report)
    except KeyboardInterrupt:
        if not ensemble.has_model:
            say("Interrupted before there was a model to keep.")
            raise typer.Exit(_INTERRUPTED) from None
        return True
    return False


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """An impatient Ctrl-C must not cost the model that is being saved."""
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _write_report(path: Path, outcome: Outcome, held_out: Answered, title: str) -> None:
    from thalweg.report import render

    inputs = held_out.inputs
    table = inputs if isinstance(inputs, Table) else None
    page = render(outcome, title=Path(title).name, target_name=", ".join(held_out.answers.names), data=table)
    write_atomically(path, page.encode(errors="replace"))
    say(f"Wrote the report to {path}")


def _show_result(request: Request, model: Model, saved: Path, interrupted: bool) -> None:
    if request.json:
        files = {"model": str(saved), "report": request.report, "interrupted": interrupted}
        show_json(files | describe.facts(model))
        return
    show(*describe.held_out_lines(model))
    if request.weight or request.class_weight:
        show("These scores count each row by its weight.")
    show(f"Saved the model in {saved}")
