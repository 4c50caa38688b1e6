import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data(rng):
    """50 rows of 3 inputs and 2 smooth targets."""
    x = rng.normal(size=(50, 3))
    return x, np.sin(x[:, :2]) + x[:, 2:]


@pytest.fixture
def python(tmp_path):
    """Run code in a new interpreter and return what it prints. A variable given as None is unset."""

    def run(code, *, path=None, status=0, **variables):
        folders = [path, Path(__file__).parent, os.environ.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(str(folder) for folder in folders if folder)
        variables["PYTHONIOENCODING"] = "utf-8"
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env={name: str(value) for name, value in (os.environ | variables).items() if value is not None},
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
        assert done.returncode == status, done.stderr
        return done.stdout.strip()

    return run
