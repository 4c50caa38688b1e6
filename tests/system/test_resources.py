"""The cores and memory that a process may use."""

import ctypes
import math
from types import SimpleNamespace

import psutil
import pytest

from thalweg._base import resources
from thalweg._engine import threads

NO_LIMIT_IN_VERSION_1 = "9223372036854771712"


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Make this process a member of control groups that hold the given files."""

    def join(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n" * bool(text))

    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    return join


def version_1_quota(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": str(quota), f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/a/b", {"a/b/cpu.max": "300000 100000", "a/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "300000 100000", "a/cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "50000 100000"}, 0.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("3:cpu,cpuacct:/a", version_1_quota("cpu/a", 200000), 2),
        ("3:cpuacct,cpu:/a", version_1_quota("cpu/a", 200000), 2),
        ("3:cpuacct,cpu:/docker/outside", version_1_quota("cpu", 200000), 2),
        ("4:cpuset:/a\n3:cpu:/", version_1_quota("cpu/a", 200000) | version_1_quota("cpu", -1), math.inf),
        ("", {}, math.inf),
    ],
)
def test_a_cpu_quota_bounds_the_threads(groups, monkeypatch, membership, files, quota):
    groups(membership, files)
    assert resources.cpu_quota() == quota
    monkeypatch.setattr(threads, "_cpu_quota", resources.cpu_quota)
    monkeypatch.setattr(threads, "_allowed_cores", lambda: 8)
    assert threads.thread_count(-1, 64) == {3: 3, 2: 2, 1.5: 1, 0.5: 1, math.inf: 8}[quota]


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/a/b", {"a/b/memory.max": "1000", "a/memory.max": "max"}, 1000),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "2000"}, 2000),
        ("4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": "3000"}, 3000),
        ("4:memory:/docker/outside", {"memory/memory.limit_in_bytes": "4000"}, 4000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": NO_LIMIT_IN_VERSION_1}, None),
        ("", {}, None),
    ],
)
def test_memory_is_the_least_limit_or_the_machines(groups, membership, files, limit):
    groups(membership, files)
    assert resources.memory_bytes() == (limit or psutil.virtual_memory().total)


@pytest.mark.parametrize("cores", [16, 64])
def test_counts_of_threads_follow_the_cores(monkeypatch, cores):
    monkeypatch.setattr(threads, "cores", lambda: cores)
    for name in threads._THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    counts = [threads.thread_count(n_jobs, useful=20) for n_jobs in (None, -1, -2, 3, 100)]
    assert counts == [min(20, cores), cores, cores - 1, 3, cores]


@pytest.mark.parametrize(("known", "cores"), [({b"hw.perflevel0.logicalcpu": 6}, 6), ({}, 10)])
def test_a_mac_counts_its_performance_cores_if_it_has_two_kinds(monkeypatch, known, cores):
    def sysctlbyname(name, value, size, *_):
        assert size[0] == ctypes.sizeof(value.contents)
        if name in known:
            value[0] = known[name]

    monkeypatch.setattr(threads, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(sysctlbyname=sysctlbyname))
    monkeypatch.setattr("os.cpu_count", lambda: 10)
    assert threads._allowed_cores() == cores
