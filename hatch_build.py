"""The build backend: Hatchling, with machine code added to a wheel but not to an editable install."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path

from hatchling.build import (
    build_editable,
    build_sdist,
    build_wheel,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
)
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]


def get_requires_for_build_wheel(config_settings=None):
    """Compiling imports the package. Hatchling's option for this would slow editable installs as well."""
    return tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]


class MachineCode(BuildHookInterface):
    def initialize(self, version, build_data):
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        search_path = filter(None, [os.path.join(self.root, "src"), os.environ.get("PYTHONPATH")])
        subprocess.run(
            [sys.executable, "-m", "thalweg._jit.prebuild", self._folder.name],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path), "PYTHONDONTWRITEBYTECODE": "1"},
            check=True,
        )
        build_data["force_include"][self._folder.name] = "thalweg"
        build_data["pure_python"] = False
        # The code calls nothing of Python's, so one wheel serves every version.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()
