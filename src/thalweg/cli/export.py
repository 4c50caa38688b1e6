"""`thalweg export`."""

from thalweg.cli.outputs import check_outputs
from thalweg.cli.terminal import say
from thalweg.export import to_onnx
from thalweg.files import write_atomically
from thalweg.storage import load_model


def export(model: str, out: str) -> None:
    check_outputs([out], [model])
    write_atomically(out, to_onnx(load_model(model)))
    say(f"Wrote {out}")
