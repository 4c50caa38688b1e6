"""SciPy's L-BFGS-B over the engine's gradient."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from thalweg._base.blas import one_blas_thread
from thalweg._base.checks import FLOAT64, Array
from thalweg._engine.data import Examples, all_finite
from thalweg._engine.measure import GradientMeter
from thalweg._training.parameters import LiveArrays
from thalweg.losses import Loss
from thalweg.neural_network.layers import Layers
from thalweg.neural_network.objective import NonFiniteError, for_meter, reported_share
from thalweg.neural_network.settings import Settings


class Solution(NamedTuple):
    loss: float
    iterations: int
    complaint: str | None
    """Why it did not converge."""


def solve(settings: Settings, layers: Layers, loss: Loss, examples: Examples) -> Solution:
    """Move the layers' parameters to the minimum."""
    architecture, parameters = layers.architecture, layers.parameters
    mass = len(examples) if examples.weights is None else float(examples.weights.sum(dtype=FLOAT64))
    meter = GradientMeter(layers.state, loss, for_meter(examples), settings.n_jobs, 0.0)
    meter.trainer.sum_outputs()
    share, strengths = reported_share(loss, architecture.outputs), np.zeros(len(parameters))
    for matrix in LiveArrays.of(architecture, strengths, "weights"):
        matrix.fill(settings.alpha / mass)

    def evaluate(point: Array) -> tuple[float, Array]:
        parameters[...] = point
        value, gradient = meter()
        pull = strengths * point
        return share * value + float(pull @ point) / 2, pull + gradient

    options = {"maxiter": settings.max_iter, "maxfun": settings.max_fun, "gtol": settings.tol}
    with meter.trainer, one_blas_thread():
        result = minimize(evaluate, parameters.astype(FLOAT64), method="L-BFGS-B", jac=True, options=options)
    parameters[...] = result.x
    if not all_finite(parameters) or not (math.isfinite(result.fun) or result.nit):
        raise NonFiniteError
    iterations = min(int(result.nit), settings.max_iter)
    complaint = (
        f"lbfgs failed to converge after {iterations} iteration(s) (status={result.status}): "
        f"{result.message}. Raise max_iter or max_fun, or scale the data."
    )
    return Solution(float(result.fun), iterations, complaint if result.status else None)
