"""The cache of machine code."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import thalweg
from thalweg._jit import cache, cpu, prebuild

SCORE = """
    import sys
    from thalweg import losses
    print(losses.mae([1, 2], [0, 0]), "numba" in sys.modules)
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package, with no machine code."""
    package = tmp_path / "site" / "thalweg"
    shutil.copytree(
        Path(thalweg.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "prebuilt")
    )
    return package


@pytest.fixture
def folder(tmp_path, install, monkeypatch):
    """Where this process caches code, as if it had been imported from `install`."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_PACKAGE", install)
    monkeypatch.setattr(cache, "_IMPORTED_SOURCES", cache._source_digest())
    return tmp_path / "cache" / "thalweg"


def test_new_architectures_in_a_second_process_never_import_numba(python):
    thalweg.FNN([1, 1]).fit([0], [0], epochs=1)
    code = """
        import sys, numpy as np, thalweg
        from thalweg._engine.layers.activations import ACTIVATIONS
        for depth, activation in enumerate(ACTIVATIONS):
            for loss, optimizer in zip(["mse", "cross_entropy", "poisson"], ["adam", "sgd", "adamw"]):
                net = thalweg.FNN([3, *[depth + 5] * depth, 3], activation=activation, loss=loss, dropout=0.1)
                net.fit(np.eye(3), np.eye(3), epochs=1, optimizer=optimizer)
                net.mean_accuracy(np.eye(3), np.eye(3), thalweg.is_correct_class_single)
        print("numba" in sys.modules)
    """
    assert python(code) == "False"


def test_cold_processes_at_once_then_damage_then_an_edit(python, install, tmp_path):
    def score(_=None):
        return python(SCORE, path=install.parent, NUMBA_CACHE_DIR=tmp_path / "cache")

    with ThreadPoolExecutor(2) as pool:
        assert max(pool.map(score, range(2))) == "1.5 True"
    assert score() == "1.5 False"
    (entry,) = tmp_path.glob("cache/thalweg/*.bin")
    entry.write_bytes(entry.read_bytes()[:-4000] + bytes(4000))
    assert score() == "1.5 True"
    values = install / "losses" / "values.py"  # It defines a kernel that the program's entry only calls.
    values.write_bytes(values.read_bytes().replace(b"return absolute(raw", b"return 2 * absolute(raw"))
    assert score() == "3.0 True"


def test_with_nowhere_to_write_and_numba_turned_off_it_still_trains(python, install, tmp_path):
    (tmp_path / "cache").touch()  # A file stands where the folder is needed, as permissions do not stop root.
    code = """
        import sys, thalweg
        net = thalweg.FNN([1, 1], random_state=0)
        net.fit([0, 1], [1, 3], epochs=500, learning_rate=0.05)
        print(round(float(net.infer([2])[0]), 1), "numba" in sys.modules)
    """
    variables = {"NUMBA_CACHE_DIR": tmp_path / "cache", "NUMBA_DISABLE_JIT": 1}
    assert python(code, path=install.parent, **variables) == "5.0 True"
    assert not list(tmp_path.rglob("*.bin"))


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is Linux's")
def test_code_is_kept_in_the_users_cache_folder(folder, tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert cache.cached("a", lambda: b"first") == cache.cached("a", lambda: b"second") == b"first"
    assert len(list(folder.iterdir())) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="every Windows user has a profile")
def test_a_user_with_no_home_compiles_and_stores_nothing(folder, tmp_path, monkeypatch):
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert cache.cached("a", lambda: b"first") == b"first"
    assert not list(tmp_path.rglob("*.bin"))


@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:-1], lambda b: b + b"!", lambda b: b[::-1]])
def test_a_damaged_entry_is_replaced(folder, damage):
    cache.cached("a", lambda: b"first")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("a", lambda: b"second") == cache.cached("a", lambda: b"third") == b"second"


def test_each_processor_has_its_own_entry(folder, monkeypatch):
    cache.cached("a", lambda: b"first")
    monkeypatch.setattr(cpu, "FEATURES", "+other")
    assert cache.cached("a", lambda: b"second") == b"second"
    assert len(list(folder.iterdir())) == 2


def test_a_process_that_outlives_an_upgrade_stores_nothing(folder, install):
    (install / "_kernels" / "added.py").write_text("# New.")
    assert cache.cached("a", lambda: b"old") == b"old"
    assert not folder.exists()


def test_the_key_covers_every_source_file(folder, install):
    files = list(install.rglob("*.py"))
    digests = {cache._source_digest()}
    for file in files:
        with file.open("a") as source:
            source.write("# Edited.\n")
        digests.add(cache._source_digest())
    assert len(digests) == len(files) + 1


def test_a_new_llvmlite_or_python_compiles_again_unless_the_code_was_prebuilt(folder, install, monkeypatch):
    cache.store_prebuilt("shipped", b"prebuilt", install)
    cache.cached("a", lambda: b"first")
    for module, name in [(cache.llvmlite, "__version__"), (sys, "version")]:
        monkeypatch.setattr(module, name, "99")
        assert cache.cached("a", name.encode) == name.encode()
        assert cache.cached("shipped", lambda: b"compiled") == b"prebuilt"


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (cache, "_IMPORTED_SOURCES", b"edited"),
        (cpu, "FEATURES", "+other"),
        (cpu, "TRIPLE", "riscv64-unknown-linux-gnu"),
    ],
)
def test_prebuilt_code_for_other_sources_or_processors_is_not_run(
    folder, install, monkeypatch, module, name, value
):
    cache.store_prebuilt("a", b"prebuilt", install)
    monkeypatch.setattr(module, name, value)
    assert cache.cached("a", lambda: b"compiled") == b"compiled"


def test_the_packages_programs_are_found():
    assert {"engine", "features", "losses", "terms"} <= {program.name for program in prebuild.programs()}


def test_a_program_added_anywhere_is_prebuilt_for_each_level(python, install, tmp_path):
    for path in install.rglob("*.py"):  # The package's own programs take too long, and .ci/wheel has them.
        if "= Program(" in path.read_text(encoding="utf-8"):
            path.unlink()
    (install / "added.py").write_text(
        "from thalweg._jit import language, program, simd\n"
        "@language.kernel\n"
        "def width() -> int: return simd.lanes()\n"
        "ADDED = program.Program('added', width)\n"
    )
    build = """
        from thalweg._jit import cpu, prebuild
        cpu.LEVELS = [*cpu.LEVELS][-1:]
        prebuild.build_every_level(prebuild._PACKAGE)
    """
    python(build, path=install.parent)
    use = """
        import sys, numpy as np
        from thalweg.added import ADDED
        print(*[ADDED[np.dtype(kind)].width() for kind in ("float32", "float64")], "numba" in sys.modules)
    """
    variables = {"NUMBA_CPU_NAME": [*cpu.LEVELS][-1], "NUMBA_CPU_FEATURES": None, "NUMBA_CACHE_DIR": tmp_path}
    assert python(use, path=install.parent, **variables) == "4 2 False"


def test_an_added_import_changes_no_loss_code(python, install):
    code = "from thalweg import losses; print([loss.code for loss in losses.LOSSES.values()])"
    before, front = python(code, path=install.parent), install / "losses" / "__init__.py"
    front.write_bytes(b"import thalweg.losses.values\n" + front.read_bytes())
    assert python(code, path=install.parent) == before
