"""`thalweg evaluate`."""

import numpy as np

from thalweg._load import load_model
from thalweg._model.dataset import Roles
from thalweg._model.scores import scores
from thalweg._model.task import Classes
from thalweg.cli import describe
from thalweg.cli.data import datasets_of
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import show, show_json
from thalweg.tables.chunks import read_chunks
from thalweg.tables.read import read_rows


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
    roles = Roles(targets or ([] if labels else saved.targets), weight, keeps_weight=True)
    chunks = read_chunks(data) if labels is None else [read_rows(data)]
    # Only outputs and targets are kept: the area under the ROC curve needs them all.
    raws, encoded, weights = [], [], []
    for dataset in datasets_of(chunks, data, roles, labels):
        encoded.append(task.encode(dataset.y(isinstance(task, Classes)), dataset.locate))
        raws.append(saved.raw(dataset.inputs, threads, spare=[] if weight is None else [weight]))
        if dataset.weights is not None:
            weights.append(dataset.weights)
    saved.say_unseen()
    target = np.concatenate(encoded)
    measured = scores(task, np.concatenate(raws), target, np.concatenate(weights) if weights else None)
    if as_json:
        show_json(measured)
    else:
        show(f"Scores on {len(target):,} rows:", *describe.score_lines({"model": measured}))
