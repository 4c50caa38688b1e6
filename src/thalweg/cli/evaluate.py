"""`thalweg evaluate`."""

from thalweg.cli import describe
from thalweg.cli.data import Answered
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import show, show_json
from thalweg.model.scores import scores
from thalweg.model.task import Classes
from thalweg.storage import load_model


def evaluate(
    model: str,
    data: str,
    *,
    targets: list[str] | None,
    labels: str | None,
    weight: str | None,
    threads: int | None,
    as_json: bool,
) -> None:
    saved = Saved(load_model(model))
    task = saved.task
    answered = Answered.read(data, targets or (None if labels else saved.targets), labels, weight)
    target = task.encode(answered.target(isinstance(task, Classes)), answered.answers.locate)
    raw = saved.raw(answered.inputs, threads, spare=[] if weight is None else [weight])
    measured = scores(task, raw, target, answered.weights)
    if as_json:
        show_json(measured)
    else:
        show(f"Scores on {len(target):,} rows:", *describe.score_lines({"model": measured}))
