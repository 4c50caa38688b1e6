"""Compiling for a wheel: `python -m thalweg._jit.prebuild FOLDER` makes the files that join the package."""

import importlib
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from thalweg._base import resources
from thalweg._jit import cache, cpu
from thalweg._jit.program import Program

_PRECISIONS = ("float32", "float64")
_PACKAGE = Path(__file__).parent.parent


def programs() -> list[Program]:
    """Every program that a module of the package holds. Modules that make none may need extras to import."""
    found: dict[str, Program] = {}
    for path in sorted(_PACKAGE.rglob("*.py")):
        if "Program(" not in path.read_text(encoding="utf-8"):
            continue
        parts = path.relative_to(_PACKAGE.parent).with_suffix("").parts
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        for value in vars(module).values():
            if isinstance(value, Program) and found.setdefault(value.name, value) is not value:
                raise ValueError(f"Two programs are named {value.name!r}, and would share their code.")
    return list(found.values())


def build(folder: Path, precision: str) -> None:
    """Compile every program for this process's CPU."""
    for program in programs():
        cache.store_prebuilt(program.key(precision), program.object_code(precision), folder)


def build_every_level(folder: Path) -> None:
    """Kernels take their sizes from the CPU as they are imported, so each level needs a process."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}

    def run(level: str, precision: str) -> None:
        command = [sys.executable, "-m", "thalweg._jit.prebuild", str(folder), precision]
        subprocess.run(command, env=inherited | {"NUMBA_CPU_NAME": level}, check=True)

    workers = max(1, int(min(os.cpu_count() or 1, resources.cpu_quota())))
    with ThreadPoolExecutor(workers) as pool:
        for job in [pool.submit(run, *case) for case in itertools.product(cpu.LEVELS, _PRECISIONS)]:
            job.result()


if __name__ == "__main__":
    if len(sys.argv) == 2:
        build_every_level(Path(sys.argv[1]))
    else:
        build(Path(sys.argv[1]), sys.argv[2])
