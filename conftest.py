import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _docstring_examples_run_in_a_folder_of_their_own(request):
    """They may read `examples/` and write files."""
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        shutil.copytree(Path(__file__).parent / "examples", folder / "examples")
        request.getfixturevalue("monkeypatch").chdir(folder)
