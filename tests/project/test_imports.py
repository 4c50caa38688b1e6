"""Imports run one way, as docs/architecture.md draws them."""

import ast
import re
from pathlib import Path

import pytest

import thalweg

PACKAGE = Path(thalweg.__file__).parent
ARCHITECTURE = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text("utf-8")
TABLE = ARCHITECTURE.partition("## Parts")[2].partition("\n## ")[0]
ROWS = [re.findall(r"`(\w+)/?`", line.split("|")[1]) for line in TABLE.splitlines() if line.startswith("| `")]
ROW_OF = {part: row for row, parts in enumerate(reversed(ROWS)) for part in parts}
ONLY_IN = {"numba": {"_jit/compiler.py"}, "sklearn": {"estimators", "neural_network"}}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize(
    "path", sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
)
def test_a_module_imports_only_from_rows_below(path):
    own = path.split("/")[0].removesuffix(".py")
    for top, *rest in imported(PACKAGE / path):
        if top == "thalweg" and rest and rest[0] not in (own, "__version__"):
            assert ROW_OF[rest[0]] < ROW_OF[own], f"{path} imports {rest[0]}"
        if top in ONLY_IN:
            assert ONLY_IN[top] & {path, own}, f"{path} imports {top}"


def test_the_table_lists_every_part_and_few_are_loose():
    modules = {path.stem for path in PACKAGE.glob("*.py")}
    assert modules | {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(ROW_OF)
    assert len(modules) <= 9
