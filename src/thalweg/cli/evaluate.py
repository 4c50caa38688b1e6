"""`thalweg evaluate`."""

import importlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from thalweg._load import load_model
from thalweg._model.dataset import Data, Roles
from thalweg._model.fitted import Model
from thalweg._model.task import Classes
from thalweg._model.validation.scores import scores
from thalweg.cli import describe
from thalweg.cli.data import datasets_of
from thalweg.cli.outputs import check_outputs
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import say, show, show_json
from thalweg.tables import ReadOptions, Table, read_chunks, read_rows
from thalweg.tables.chunks import source_name


def evaluate(
    model: str,
    data: str,
    reading: ReadOptions,
    *,
    targets: list[str] | None,
    labels: str | None,
    weight: str | None,
    report: str | None,
    threads: int | None,
    as_json: bool,
) -> None:
    check_outputs([report], [model, data, labels])
    saved = Saved(load_model(model))
    if report is not None:
        importlib.import_module("thalweg.report")  # A missing extra should stop the run now, not after it.
        if not isinstance(saved.model, Model):
            raise ValueError(f"--report needs a model from thalweg train or an estimator; {model} is an FNN.")
    task = saved.task
    roles = Roles(targets or ([] if labels else saved.targets), weight, keeps_weight=True)
    reading = saved.read_options(reading)
    parts = read_chunks(data, reading) if labels is None and report is None else [read_rows(data, reading)]
    chunks = (_as_trained(rows, saved, roles) for rows in parts)
    # Only outputs and targets are kept: the area under the ROC curve needs them all.
    raws, encoded, weights = [], [], []
    new_rows, first_new = 0, ""
    for dataset in datasets_of(chunks, data, roles, labels):
        if isinstance(task, Classes):
            encoded.append(task.encode(dataset.y(classifies=True), dataset.locate, allow_new=True))
            if len(new := np.flatnonzero(encoded[-1][:, 0] < 0)):
                new_rows, first_new = new_rows + len(new), first_new or dataset.locate(int(new[0]))
        else:
            encoded.append(task.encode(dataset.y(classifies=False), dataset.locate))
        raws.append(saved.raw(dataset.inputs, threads, spare=[] if weight is None else [weight]))
        if dataset.weights is not None:
            weights.append(dataset.weights)
    saved.say_unseen()
    target = np.concatenate(encoded)
    if new_rows:
        say(
            f"{new_rows:,} of {len(target):,} rows have a class that training lacked, and count as mistakes; "
            f"the first is {first_new}."
        )
    measured = scores(
        task, np.concatenate(raws), target, np.concatenate(weights) if weights else None, roles.targets
    )
    if as_json:
        show_json(measured)
    else:
        show(f"Scores on {len(target):,} rows:", *describe.score_lines({"model": measured}))
    if report is not None and isinstance(saved.model, Model):
        from thalweg.report import write

        # There was one chunk, so the last dataset has all the rows.
        x = saved.inputs(dataset.inputs, [] if weight is None else [weight])
        y, title = dataset.y(isinstance(task, Classes)), Path(source_name(data)).name
        write(saved.model, x, y, report, sample_weight=dataset.weights, title=title, n_jobs=threads)
        say(f"Wrote the report to {report}")


def _as_trained(rows: Data, saved: Saved, roles: Roles) -> Data:
    """The rows, such that training and not their neighbours decides how each target is read."""
    if not isinstance(rows, Table):
        return rows
    if saved.schema:
        rows = replace(rows, decimal_mark=rows.decimal_mark or saved.schema.decimal_mark)
    if not isinstance(task := saved.task, Classes):
        return rows
    classes = Counter(map(str, task.classes.tolist()))
    return replace(rows, whole_counts={rows.find(name): classes for name in roles.targets if name in rows})
