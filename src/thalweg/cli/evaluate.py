"""`thalweg evaluate`."""

import numpy as np

from thalweg._load import load_model
from thalweg._model.scores import scores
from thalweg._model.task import Classes
from thalweg.cli import describe
from thalweg.cli.data import Answered, as_columns, without_unanswered
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import show, show_json
from thalweg.tables.chunks import read_chunks
from thalweg.tables.read import read_rows
from thalweg.tables.target import read_weights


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
    targets = targets or (None if labels else saved.targets)
    chunks = read_chunks(data) if labels is None else [read_rows(data)]
    # Only outputs and targets are kept: the area under the ROC curve needs them all.
    raws, encoded, weights = [], [], []
    for answered in without_unanswered(Answered.of(rows, data, targets, labels, weight) for rows in chunks):
        encoded.append(task.encode(answered.target(isinstance(task, Classes)), answered.answers.locate))
        raws.append(saved.raw(answered.inputs, threads, spare=[] if weight is None else [weight]))
        if weight is not None:
            weights.append(read_weights(as_columns(answered.rows, "--weight"), weight, is_whole=False))
    if weights and not any(each.any() for each in weights):
        raise ValueError(f"every weight in column {weight!r} of {data} is 0")
    saved.say_unseen()
    target = np.concatenate(encoded)
    measured = scores(task, np.concatenate(raws), target, np.concatenate(weights) if weights else None)
    if as_json:
        show_json(measured)
    else:
        show(f"Scores on {len(target):,} rows:", *describe.score_lines({"model": measured}))
