import warnings
from typing import Any, NamedTuple

import numpy as np
import pytest
from sklearn import neural_network as theirs
from sklearn.exceptions import ConvergenceWarning

from thalweg import neural_network as ours


class Problem(NamedTuple):
    """Data for one kind of target, and the estimators for it."""

    x: Any
    y: Any
    weights: Any
    estimator: str
    settings: dict

    def make(self, library=ours, **settings):
        usual = {"hidden_layer_sizes": (7, 5), "max_iter": 6, "random_state": 3, "learning_rate_init": 0.01}
        return getattr(library, self.estimator)(**(usual | self.settings | settings))

    def pair(self, **settings):
        return self.make(**settings), self.make(theirs, **settings)

    def outputs(self, model, x=None):
        return getattr(model, "predict_proba", model.predict)(self.x if x is None else x)

    def assert_same(self, mine, reference, tolerance=1e-6):
        """Every public fitted attribute of the reference, and its predictions."""
        for name, expected in vars(reference).items():
            if not name.endswith("_") or name.startswith("_"):
                continue
            actual = getattr(mine, name)
            if name in ("coefs_", "intercepts_"):
                assert [each.shape for each in actual] == [each.shape for each in expected]
                actual, expected = (np.concatenate(arrays, axis=None) for arrays in (actual, expected))
            if np.asarray(expected).dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=name)
            else:
                np.testing.assert_array_equal(actual, expected, err_msg=name)
        np.testing.assert_allclose(self.outputs(mine), self.outputs(reference), tolerance, tolerance)
        if self.estimator == "MLPClassifier":
            np.testing.assert_array_equal(mine.predict(self.x), reference.predict(self.x), strict=True)


def _problems():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 6)) * (rng.random((90, 6)) < 0.7)
    z, weights = x @ rng.normal(size=(6, 3)) / 2, rng.uniform(0.2, 5, 90)
    targets = {
        "binary": np.where(z[:, 0] > 0.3, "yes", "no"),
        "multiclass": z.argmax(axis=1) * 10 - 5,
        "multilabel": (z > 0).astype(int),
        "single": z[:, 0],
        "several": z,
        "counts": rng.poisson(np.exp(z[:, :2] / 2)),
    }
    return {
        name: Problem(
            x,
            y,
            weights,
            "MLPClassifier" if index < 3 else "MLPRegressor",
            {"loss": "poisson"} if name == "counts" else {},
        )
        for index, (name, y) in enumerate(targets.items())
    }


@pytest.fixture
def problems():
    return _problems()


@pytest.fixture(params=list(_problems()))
def problem(request, problems):
    return problems[request.param]


@pytest.fixture(autouse=True)
def _short_fits_need_not_converge():
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield
