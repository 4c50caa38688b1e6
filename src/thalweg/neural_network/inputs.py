"""X and sample_weight, accepted and refused as scikit-learn does."""

import numbers
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.validation import validate_data

from thalweg._base import checks
from thalweg._base.checks import FLOAT32, FLOAT64, Array
from thalweg._engine.data import Rows, as_rows, is_sparse

_FLOATS = (FLOAT64, FLOAT32)


def check_features(estimator: Any, x: Any, *, reset: bool = False, dtype: Any = _FLOATS) -> Any:
    """A matrix with the estimator's columns, dense or CSR. `to_rows` checks its values."""
    # scikit-learn's checks take longer than a small batch's step, and a plain array needs none of them.
    plain = type(x) is np.ndarray and x.ndim == 2 and x.size > 0 and x.dtype in _FLOATS
    if plain and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = x.shape[1]
        if x.shape[1] == getattr(estimator, "n_features_in_", None):
            return x
    return validate_data(estimator, x, reset=reset, accept_sparse="csr", dtype=dtype, ensure_all_finite=False)


def to_rows(estimator: Any, x: Any, inputs: int, dtype: np.dtype[Any], name: str = "X") -> Rows:
    try:
        return as_rows(name, x, inputs, dtype)
    except ValueError as error:
        refusal = error
    # Existing code may match scikit-learn's wording for NaN and infinity.
    assert_all_finite(x, estimator_name=type(estimator).__name__, input_name=name)
    raise refusal


def check_target(estimator: Any, y: Any, rows: int, name: str) -> Array:
    """A dense array with a row for each of X's, and flat unless it has several columns."""
    plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiubU"
    if not plain or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        if y is None:
            raise ValueError(
                f"{type(estimator).__name__} requires {name} to be passed, but the target {name} is None."
            )
        y = check_array(y, accept_sparse="csr", ensure_2d=False, dtype=None, input_name=name)
        y = y.toarray() if is_sparse(y) else y
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
    if len(y) != rows:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {[rows, len(y)]}")
    return np.asarray(y)


def check_weights(sample_weight: Any, rows: int, dtype: np.dtype[Any], name: str) -> Array:
    """The weights at their own scale, which sets how strongly `alpha` acts."""
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, sample_weight)
    weights = checks.as_numbers(name, sample_weight)
    if weights.size and not weights.any():
        raise ValueError(f"{name} must hold at least one non-zero weight; all are zero.")
    checks.as_weights(weights, rows, dtype, name)
    checks.require_within(name, weights, dtype)
    return checks.for_kernel(weights.ravel(), dtype)
