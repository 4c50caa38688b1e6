"""Printing: results on stdout, everything else on stderr, and users' text never obeyed by the terminal."""

import json
import math
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

# Control characters, and those that reverse the direction of what follows.
_OBEYED = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with each character that a terminal would obey spelled out, as in \\x1b."""
    return _OBEYED.sub(lambda match: ascii(match[0])[1:-1], text)


def show(*lines: str) -> None:
    """Print results."""
    _write(lines, sys.stdout)


def say(*lines: str) -> None:
    """Print progress, notices and errors."""
    _write(lines, sys.stderr)


def show_json(result: Mapping[str, Any]) -> None:
    show(json.dumps(_finite(result)))


def aligned(rows: Iterable[Sequence[str]], *, numbers: bool = False) -> list[str]:
    """The lines of an indented table. With `numbers`, every column but the first is set to the right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(position: int, cell: str) -> str:
        gap = " " * (widths[position] - cell_len(cell))
        return gap + cell if numbers and position else cell + gap

    return ["  " + "  ".join(map(pad, range(len(row)), row)).rstrip() for row in cells]


def command(*words: object) -> str:
    """A command to paste into a shell."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["thalweg", *map(str, words)])


def _write(lines: Iterable[str], stream: TextIO) -> None:
    text = "\n".join(map(printable, lines))
    print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True)


def _finite(value: Any) -> Any:
    """JSON has no spelling for NaN or infinity."""
    if isinstance(value, Mapping):
        return {name: _finite(item) for name, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
