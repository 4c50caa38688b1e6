"""Users' arrays and settings, checked at the boundary. Kernels trust what passes."""

import difflib
import math
import numbers
import secrets
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")
PRECISIONS: dict[str, np.dtype[Any]] = {"float32": FLOAT32, "float64": FLOAT64}

Choice = TypeVar("Choice")

_COMMON_ALIASES = {"sigmoid": "logistic", "swish": "silu", "linear": "identity", "none": "identity"}


def choose(
    what: str, name: object, choices: Mapping[str, Choice], aliases: Mapping[str, str] = _COMMON_ALIASES
) -> Choice:
    """`choices[name]`. The error points to the nearest choice, also by way of its `aliases` elsewhere."""
    if isinstance(name, str) and name in choices:
        return choices[name]
    meanings = {_bare(alias): meant for alias, meant in aliases.items() if meant in choices}
    meanings |= {_bare(choice): choice for choice in choices}
    near = difflib.get_close_matches(_bare(str(name)), meanings, n=1)
    hint = f" Did you mean {meanings[near[0]]!r}?" if near else ""
    raise ValueError(f"Unknown {what} {name!r}.{hint} The choices are: {', '.join(choices)}.")


def _bare(name: str) -> str:
    """What `L1Loss`, `l1_loss` and `l1` have in common."""
    return "".join(filter(str.isalnum, name.lower())).removesuffix("loss")


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def number(name: str, value: Any, *, below: float = math.inf, positive: bool = False) -> float:
    """A setting that is at least 0 (above 0 if `positive`) and under `below`."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < below or (positive and value == 0):
        bounds = "above 0" if positive else "at least 0"
        if below < math.inf:
            bounds += f" and below {below}"
        raise ValueError(f"{name} must be a finite number, {bounds}; got {value!r}.")
    return float(value)


def seed(random_state: int | None) -> int:
    """A seed that fits a kernel's integers; a fresh one for None."""
    if random_state is None:
        return secrets.randbits(63)
    return whole_number("random_state", random_state, 0) % 2**63


def as_numbers(name: str, values: ArrayLike) -> Array:
    """An array of real numbers, not copied if it is one already."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Fill them or drop their rows.")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(FLOAT64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be numbers, in rows of equal length: {error}") from None
    if array.dtype.kind not in "fiub":
        example = f" such as {array.flat[0].item()!r}" if array.size else ""
        raise ValueError(f"{name} must be real numbers, but it holds {array.dtype.name} values{example}.")
    return array


def as_matrix(name: str, values: ArrayLike) -> Array:
    """Rows of numbers. A flat array is one column."""
    array = as_numbers(name, values)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise ValueError(f"{name} must have one or two dimensions; its shape is {array.shape}.")
    if not array.size:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    return array


def for_kernel(array: Array, dtype: np.dtype[Any]) -> Array:
    """The array as kernels read it. A value too large for `dtype` becomes infinite."""
    if array.dtype == dtype and (flags := array.flags).c_contiguous and flags.aligned:
        return array
    if array.dtype.kind != "f":  # It cannot overflow, and silencing NumPy takes longer than a small loss.
        return array.astype(dtype, order="C")
    with np.errstate(over="ignore"):
        return array.astype(dtype, order="C")


def position(shape: tuple[int, ...], flat_index: int) -> str:
    columns = shape[-1] if len(shape) > 1 else 1
    row, column = divmod(int(flat_index), columns)
    return f"row {row}, column {column}" if columns > 1 else f"row {row}"


def require_within(
    name: str,
    array: Array,
    dtype: np.dtype[Any],
    bounds: tuple[float, float] = (-math.inf, math.inf),
    rule: str = "",
) -> None:
    """Name the first value that is not finite in `dtype`, or is out of bounds and so breaks `rule`."""
    largest = float(np.finfo(dtype).max)
    low, high = np.float64(max(bounds[0], -largest)), np.float64(min(bounds[1], largest))
    if not array.size or (low <= array.min() and array.max() <= high):
        return
    index = int(np.argmin((array >= low) & (array <= high)))
    value = array.flat[index]
    if not np.isfinite(value):
        rule = "NaN and infinity are not allowed"
    elif abs(float(value)) > largest:
        rule = f"that is too large for {dtype}"
    raise ValueError(f"{name} is {value:.10g} at {position(array.shape, index)}: {rule}.")


def as_weights(
    sample_weight: ArrayLike, rows: int, dtype: np.dtype[Any], name: str = "sample_weight"
) -> Array:
    """One weight a row, scaled so that they sum to `rows`."""
    weights = as_matrix(name, sample_weight)
    if weights.shape != (rows, 1):
        raise ValueError(
            f"{name} needs one value for each of {rows} rows; its shape is {np.shape(sample_weight)}."
        )
    require_within(name, weights, FLOAT64, (0, math.inf), "weights cannot be negative")
    with np.errstate(over="ignore"):
        mean = float(weights.sum(dtype=FLOAT64)) / rows
    if not 0 < mean < math.inf:
        raise ValueError(f"{name} must have a finite sum above zero; it sums to {mean * rows}.")
    return np.asarray(weights[:, 0] / np.float64(mean), dtype)  # A plain float would keep float16 as it is.
