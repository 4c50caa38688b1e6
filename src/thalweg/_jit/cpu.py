"""The processor that kernels are compiled for: the host, unless Numba's settings name another."""

import os
import sys

from llvmlite import binding


def _features(name: str) -> str:
    # These are read as Numba reads them, without the quarter of a second that importing it takes.
    if "NUMBA_CPU_FEATURES" in os.environ:
        return os.environ["NUMBA_CPU_FEATURES"]
    if name == "generic":
        return ""
    features = binding.get_host_cpu_features()
    if os.environ.get("NUMBA_ENABLE_AVX") == "0":
        features.update({feature: False for feature in features if feature.startswith("avx")})
        features.update(fma=False, f16c=False, vaes=False, vpclmulqdq=False)  # Each would imply AVX.
    return str(features.flatten())


TRIPLE: str = binding.get_process_triple()
NAME: str = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
FEATURES = _features(NAME)
_ENABLED = {feature[1:] for feature in FEATURES.split(",") if feature.startswith("+")}

IS_X86 = TRIPLE.startswith("x86_64")
IS_ARM = TRIPLE.startswith(("aarch64", "arm64"))
VECTOR_BYTES = 64 if "avx512f" in _ENABLED else 32 if _ENABLED & {"avx", "avx2"} else 16
VECTOR_REGISTERS = 32 if VECTOR_BYTES == 64 or IS_ARM else 16
HAS_BFLOAT16 = VECTOR_BYTES == 64 and "avx512bf16" in _ENABLED
CACHE_LINE = 128 if IS_ARM and sys.platform == "darwin" else 64
