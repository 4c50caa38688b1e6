"""`thalweg inspect`."""

from collections import Counter

from thalweg._load import load_model
from thalweg._training.parameters import layer_table
from thalweg.cli import describe
from thalweg.cli.saved import Saved
from thalweg.cli.terminal import show, show_json
from thalweg.network import FNN


def inspect(path: str, *, as_json: bool) -> None:
    model = load_model(path)
    if as_json:
        show_json(describe.facts(model))
        return
    saved = Saved(model)
    show(describe.task_line(saved.task, saved.targets))
    if isinstance(model, FNN):
        show(f"Inputs: {saved.input_count:,} numbers, by position", "", *model.summary().splitlines())
        if model.history:
            show(f"Last fit: {len(model.history):,} epochs, ending at loss {model.history.loss[-1]:.4g}")
        return
    if saved.weight:
        show(f"Rows weighted by {saved.weight!r}")
    show("", *describe.input_lines(model.inputs), *describe.constraint_lines(model.settings, model.inputs))
    for architecture, count in Counter(saved.architectures).items():
        table = layer_table(architecture, model.task.loss.link)
        show("", f"{count} network{'s' * (count > 1)} of:", *(f"  {line}" for line in table.splitlines()))
    show("", f"Parameters in all: {saved.parameter_count:,}", "", *describe.held_out_lines(model))
