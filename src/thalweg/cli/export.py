"""`thalweg export`."""

from thalweg._base.atomic import write_atomically
from thalweg._load import load_model
from thalweg.cli.outputs import check_outputs
from thalweg.cli.terminal import say
from thalweg.export import to_onnx


def export(model: str, out: str) -> None:
    check_outputs([out], [model])
    write_atomically(out, to_onnx(load_model(model)))
    say(f"Wrote {out}")
