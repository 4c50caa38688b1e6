"""The processor that kernels are compiled for: the host's level, unless Numba's settings name another."""

import os
import sys

from llvmlite import binding

TRIPLE: str = binding.get_process_triple()
IS_X86 = TRIPLE.startswith("x86_64")
IS_ARM = TRIPLE.startswith(("aarch64", "arm64"))

_V2 = "cx16 popcnt sse3 ssse3 sse4.1 sse4.2"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"
_ZEN_4 = "adx gfni avx512bf16 avx512bitalg avx512ifma avx512vbmi avx512vbmi2 avx512vnni avx512vpopcntdq"
_X86_LEVELS = {
    "znver4": f"{_V4} {_ZEN_4}",
    "cascadelake": f"{_V4} adx avx512vnni",
    "x86-64-v4": _V4,
    "alderlake": f"{_V3} adx gfni avxvnni",
    "x86-64-v3": _V3,
    "x86-64-v2": _V2,
}

LEVELS = _X86_LEVELS if IS_X86 else {"generic": ""} if IS_ARM else {}
"""The processors that a wheel has code for, best first: LLVM's name, and the features that the host needs."""
_DECISIVE = {"avx", "avxvnni", "avx512f", "avx512vnni", "avx512bf16"}
"""Features that select other kernels. A host gets no level that lacks one that it has."""


def _level_features(name: str) -> str:
    features = [f"+{feature}" for feature in LEVELS[name].split()]
    if IS_X86:
        # Every processor at least ignores a prefetch for writing. Without SSE4a, Intel's run AMD's level.
        features += ["+prfchw", "-sse4a"]
    return ",".join(features)


def _host_features() -> dict[str, bool]:
    try:
        features = dict(binding.get_host_cpu_features())
    except RuntimeError:  # LLVM cannot tell on every system.
        return {}
    if os.environ.get("NUMBA_ENABLE_AVX") == "0":
        features.update({feature: False for feature in features if feature.startswith("avx")})
        features.update(fma=False, f16c=False, vaes=False, vpclmulqdq=False)  # Each would imply AVX.
    return features


def _level(host: set[str]) -> str | None:
    if "avx512f" in host:  # Kernels use only the widest vectors' int8 products.
        host = host - {"avxvnni"}
    for name, needs in LEVELS.items():
        if host & _DECISIVE <= set(needs.split()) <= host:
            return name
    return None


def _choose() -> tuple[str, str]:
    """The name and features. Numba's variables are read here, as importing it takes a quarter of a second."""
    name, host = os.environ.get("NUMBA_CPU_NAME"), _host_features()
    if "NUMBA_CPU_FEATURES" in os.environ:
        return name or binding.get_host_cpu_name(), os.environ["NUMBA_CPU_FEATURES"]
    name = name or _level({feature for feature in host if host[feature]}) or binding.get_host_cpu_name()
    if name in LEVELS:
        return name, _level_features(name)
    if name == "generic":
        return name, ""
    return name, ",".join(("+" if present else "-") + feature for feature, present in sorted(host.items()))


NAME, FEATURES = _choose()
_ENABLED = {feature[1:] for feature in FEATURES.split(",") if feature.startswith("+")}

VECTOR_BYTES = 64 if "avx512f" in _ENABLED else 32 if _ENABLED & {"avx", "avx2"} else 16
VECTOR_REGISTERS = 32 if VECTOR_BYTES == 64 or IS_ARM else 16
HAS_BFLOAT16 = VECTOR_BYTES == 64 and "avx512bf16" in _ENABLED
CACHE_LINE = 128 if IS_ARM and sys.platform == "darwin" else 64
