"""Imports run one way, as docs/architecture.md draws them."""

import ast
from pathlib import Path

import pytest

import thalweg

PACKAGE = Path(thalweg.__file__).parent
ROWS = [
    "_base",
    "_jit",
    "_kernels tables",
    "losses optimizers schedules",
    "metrics _engine",
    "_training",
    "_format",
    "network",
    "_model plots",
    "export report streaming",
    "distributed",
    "estimators neural_network",
    "_load",
    "cli",
    "__init__ __main__",
]
ROW_OF = {part: row for row, parts in enumerate(ROWS) for part in parts.split()}
ONLY_IN = {"numba": {"_jit/compiler.py"}, "sklearn": {"estimators.py", "neural_network"}}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", sorted(str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py")))
def test_a_module_imports_only_from_rows_below(path):
    own = path.split("/")[0].removesuffix(".py")
    for top, *rest in imported(PACKAGE / path):
        if top == "thalweg" and rest and rest[0] != own:
            assert ROW_OF[rest[0]] < ROW_OF[own], f"{path} imports {rest[0]}"
        if top in ONLY_IN:
            assert ONLY_IN[top] & {path, own}, f"{path} imports {top}"
