"""The same settings and seed give what the installed scikit-learn gives."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import neural_network as theirs
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from thalweg import neural_network as ours
from thalweg.neural_network.randomness import epoch_shuffler

NAMES = ["MLPClassifier", "MLPRegressor"]
GRID = {
    "hidden_layer_sizes": [(), 9, (7, 5), [33, 4, 17]],
    "activation": ["identity", "logistic", "tanh", "relu"],
    "solver": ["adam", "sgd", "sgd", "lbfgs"],
    "alpha": [0, 1e-4, 0.7],
    "batch_size": ["auto", 7, 32],
    "learning_rate": ["constant", "invscaling", "adaptive"],
    "power_t": [0.5, 0.1],
    "shuffle": [True, True, False],
    "momentum": [0, 0.9, 1],
    "nesterovs_momentum": [True, False],
    "early_stopping": [True, False],
    "validation_fraction": [0.1, 0.3],
    "beta_1": [0.9, 0.5],
    "beta_2": [0.999, 0.9],
    "epsilon": [1e-8, 1e-2],
    "tol": [1e-4, 0.03],
    "n_iter_no_change": [1, 10, np.inf],
    "random_state": [0, 1, 2],
}


def warnings_of(call, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments)
    return [warning.category for warning in caught]


@pytest.mark.parametrize("seed", range(24))
def test_grid_of_settings(problem, seed):
    rng = np.random.default_rng([seed, *problem.y.shape, problem.y.dtype.num])
    settings = {name: values[rng.integers(len(values))] for name, values in GRID.items()}
    x = [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_array][seed % 4](problem.x)
    data = (x, problem.y, problem.weights if seed % 3 else None)
    mine, reference = problem.pair(learning_rate_init=0.003, **settings)
    assert warnings_of(mine.fit, *data) == warnings_of(reference.fit, *data)
    problem.assert_same(mine, reference)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("schedule", ["constant", "adaptive"])
def test_stopping_rules_and_their_messages(problems, capsys, early_stopping, schedule):
    problem, printed = problems["single"], []
    settings = {"solver": "sgd", "learning_rate": schedule, "tol": 0.01, "n_iter_no_change": 2}
    pair = problem.pair(max_iter=500, verbose=True, early_stopping=early_stopping, **settings)
    for model in pair:
        model.fit(problem.x, problem.y)
        printed.append(capsys.readouterr().out)
    assert pair[0].n_iter_ < 500
    assert printed[0] == printed[1]
    problem.assert_same(*pair)


@pytest.mark.parametrize(
    "settings", [{}, {"solver": "lbfgs", "activation": "tanh"}, {"early_stopping": True}]
)
def test_warm_start(problem, settings):
    pair = problem.pair(warm_start=True, batch_size=16, **settings)
    for model in pair:
        model.fit(problem.x, problem.y).set_params(alpha=0.3).fit(problem.x[:70], problem.y[:70])
    problem.assert_same(*pair)


@pytest.mark.parametrize("seed", [int, np.random.RandomState])
@pytest.mark.parametrize("settings", [{}, {"solver": "sgd", "learning_rate": "invscaling"}])
def test_partial_fit(problem, seed, settings):
    pair = [
        problem.make(library, random_state=seed(4), batch_size=2, **settings) for library in (ours, theirs)
    ]
    classes = np.arange(3) if problem.y.ndim == 2 else np.unique(problem.y)
    extra = {"classes": classes} if problem.estimator == "MLPClassifier" else {}
    for model in pair:
        for rows in (slice(0, 2), slice(2, 30), slice(30, 58), slice(58, 90)):
            weights = problem.weights[rows] if rows.start == 2 else None
            x = sparse.csr_array(problem.x[rows]) if rows.start == 30 else problem.x[rows]
            model.partial_fit(x, problem.y[rows], weights, **extra)
            model.set_params(alpha=2 * model.alpha + 0.01)
    problem.assert_same(*pair)


def test_partial_fit_goes_on_from_fit(problem):
    pair = problem.pair(batch_size=16)
    for model in pair:
        model.fit(problem.x, problem.y).partial_fit(problem.x, problem.y)
    problem.assert_same(*pair)


def test_float32(problem):
    problem = problem._replace(x=problem.x.astype("float32"))
    mine, reference = (model.fit(problem.x, problem.y) for model in problem.pair())
    problem.assert_same(mine, reference, 1e-4)
    assert mine.coefs_[0].dtype == mine.intercepts_[0].dtype == np.float32
    for dtype in ("float16", "float32", "float64", "int8", "int64", "bool"):
        x = problem.x.astype(dtype)
        assert problem.outputs(mine, x).dtype == problem.outputs(reference, x).dtype


def test_lbfgs_on_float32_gives_float64_weights(problems):
    problem = problems["single"]
    pair = [model.fit(problem.x.astype("float32"), problem.y) for model in problem.pair(solver="lbfgs")]
    assert pair[0].coefs_[0].dtype == pair[1].coefs_[0].dtype
    problem.assert_same(*pair, 1e-3)


def test_frames_and_lists(problems):
    problem = problems["binary"]
    problem = problem._replace(x=pd.DataFrame(problem.x, columns=list("abcdef")))
    for y in (pd.Series(problem.y), pd.Series(problem.y, dtype="category"), list(problem.y == "yes")):
        problem.assert_same(*(model.fit(problem.x, y) for model in problem.pair()))
    with pytest.raises(ValueError, match="feature names"):
        problem.make().fit(problem.x, problem.y).predict(problem.x[list("fedcba")])


def test_a_single_class(problems):
    problem = problems["binary"]
    problem.assert_same(*(model.fit(problem.x, np.full(90, 7)) for model in problem.pair()))


def test_lbfgs_stops_at_max_fun(problems):
    problem = problems["several"]
    pair = problem.pair(solver="lbfgs", max_iter=200, max_fun=9)
    for model in pair:
        with pytest.warns(ConvergenceWarning, match="lbfgs failed to converge"):
            model.fit(problem.x, problem.y)
    problem.assert_same(*pair)


@pytest.mark.parametrize("name", NAMES)
def test_signatures_begin_with_theirs(name):
    for method in ("__init__", "fit", "partial_fit", "predict"):
        mine, reference = (
            [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]
            for function in (getattr(getattr(library, name), method) for library in (ours, theirs))
        )
        assert mine[: len(reference)] == reference
    assert not hasattr(getattr(ours, name)(solver="lbfgs"), "partial_fit")


@pytest.mark.parametrize("name", NAMES)
def test_estimator_contract(name):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(getattr(ours, name)(), on_fail=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-6), ("float32", 1e-3)])
def test_confident_mistakes_on_unscaled_inputs_cost_the_same(problems, kind, dtype, tolerance):
    problem = problems[kind]
    mine, reference = (model.fit((problem.x * 300).astype(dtype), problem.y) for model in problem.pair())
    assert reference.loss_curve_[0] > 3
    np.testing.assert_allclose(mine.loss_curve_, reference.loss_curve_, tolerance)


def test_lbfgs_recovers_from_confident_mistakes():
    x, y = load_wine(return_X_y=True)
    assert ours.MLPClassifier(solver="lbfgs", random_state=0).fit(x, y).score(x, y) > 0.8


@pytest.mark.parametrize("rows", [1, 2, 3, 64, 65, 1000, 70_000])
def test_shuffles_drawn_in_bulk_are_numpys(rows):
    order, wanted, rng = np.arange(rows), np.arange(rows), np.random.RandomState(5)
    shuffle = epoch_shuffler(5, np.random.RandomState(5), np.dtype(float))
    for _ in range(30):
        shuffle(order)
        rng.shuffle(wanted)
        np.testing.assert_array_equal(order, wanted)
