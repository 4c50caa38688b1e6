"""Which processor the code is compiled for."""

import re

import pytest

from thalweg._jit import cpu

pytestmark = pytest.mark.skipif(not cpu.IS_X86, reason="only x86 has several levels")

NEHALEM = "cx16 popcnt sse3 ssse3 sse4.1 sse4.2"
HASWELL = f"{NEHALEM} avx avx2 bmi bmi2 f16c fma lzcnt movbe"
SKYLAKE = f"{HASWELL} adx avx512f avx512bw avx512cd avx512dq avx512vl"
ICE_LAKE = f"{SKYLAKE} gfni avx512bitalg avx512ifma avx512vbmi avx512vbmi2 avx512vnni avx512vpopcntdq"
SAPPHIRE_RAPIDS = f"{ICE_LAKE} avxvnni avx512bf16"


@pytest.fixture
def choose(monkeypatch):
    """The name and the enabled features chosen on a host with these features and variables."""

    def on(features, **variables):
        for name in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX"):
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        host = {feature: feature in features.split() for feature in SAPPHIRE_RAPIDS.split()}
        monkeypatch.setattr(cpu.binding, "get_host_cpu_features", lambda: host)
        monkeypatch.setattr(cpu.binding, "get_host_cpu_name", lambda: "host")
        name, chosen = cpu._choose()
        return name, set(re.findall(r"\+([^,]+)", chosen)) - {"prfchw"}

    return on


@pytest.mark.parametrize(
    ("host", "level"),
    [
        (SAPPHIRE_RAPIDS, "znver4"),
        (ICE_LAKE, "cascadelake"),
        (f"{SKYLAKE} avx512vnni", "cascadelake"),
        (f"{HASWELL} adx gfni avxvnni", "alderlake"),
        (SKYLAKE, "x86-64-v4"),
        (HASWELL, "x86-64-v3"),
        (NEHALEM, "x86-64-v2"),
        (f"{SKYLAKE} avx512bf16", "host"),
        (f"{HASWELL} avx512f avx512cd", "host"),
        (f"{NEHALEM} avx", "host"),
        ("sse3", "host"),
    ],
    ids=lambda value: value.split()[-1],
)
def test_a_host_gets_a_level_that_it_can_run_and_that_wastes_nothing(choose, host, level):
    name, features = choose(host)
    assert name == level
    assert features <= set(host.split())


def test_numbas_variables_choose_another_processor(choose):
    assert choose(SKYLAKE, NUMBA_CPU_NAME="x86-64-v3") == ("x86-64-v3", set(HASWELL.split()))
    assert choose(SKYLAKE, NUMBA_CPU_NAME="skylake-avx512") == ("skylake-avx512", set(SKYLAKE.split()))
    assert choose(SKYLAKE, NUMBA_CPU_NAME="generic") == ("generic", set())
    assert choose(SKYLAKE, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx2") == ("haswell", {"avx2"})
    assert choose(SKYLAKE, NUMBA_ENABLE_AVX="0") == ("x86-64-v2", set(NEHALEM.split()))
