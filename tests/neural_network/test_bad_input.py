"""Mistakes are named, and cost no fitted model."""

import copy
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from thalweg.neural_network import MLPRegressor


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", (4, 0)),
        ("activation", "rleu"),
        ("solver", "newton"),
        ("alpha", -1),
        ("batch_size", "all"),
        ("momentum", 1.5),
        ("max_iter", 0),
        ("shuffle", "no"),
        ("n_iter_no_change", 0.5),
        ("dropout", 1),
        ("n_jobs", 0),
        ("precision", "bfloat16"),
        ("class_weight", {"Yes": 2}),
        ("class_weight", {"yes": -2}),
        ("class_weight", "even"),
    ],
)
def test_bad_settings(problems, name, value):
    problem = problems["binary"]
    model = problem.make(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(problem.x, problem.y)
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x, y: (x * np.nan, y), "X contains NaN"),
        (lambda x, y: (sparse.csr_array(np.where(x > 1, np.inf, x)), y), "X contains infinity"),
        (lambda x, y: (x[:, :3], y), "X has 3 features"),
        (lambda x, y: (x, y[:5]), "inconsistent numbers of samples"),
        (lambda x, y: (x, y + 1), "classes"),
        (lambda x, y: (x, y.astype(str).astype(object)), "classes"),
        (lambda x, y: (x, y, -np.ones(90)), "negative"),
        (lambda x, y: (x, y, np.zeros(90)), "zero"),
        (lambda x, y: (x, y, np.ones(9)), "each of 90 rows"),
    ],
)
def test_bad_data_changes_nothing(problems, method, spoil, message):
    x, y, *_ = problem = problems["multiclass"]
    model = problem.make(warm_start=True).fit(x, y)
    before = copy.deepcopy(model)
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(*spoil(x, y))
    problem.assert_same(model.partial_fit(x, y), before.partial_fit(x, y), 0)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_divergence_keeps_the_earlier_model(problems, method):
    x, y, *_ = problem = problems["single"]
    model = problem.make(solver="sgd", batch_size=2, activation="identity", warm_start=True).fit(x, y)
    before = copy.deepcopy(model)
    with pytest.raises(ValueError, match="non-finite"):
        getattr(model, method)(x * 1e4, y)
    problem.assert_same(model, before, 0)
    problem.assert_same(model.partial_fit(x, y), before.partial_fit(x, y), 0)


def test_options_that_could_not_act_are_refused(problems):
    x, y, *_ = problem = problems["binary"]
    for settings, arguments, message in [
        ({"solver": "lbfgs", "dropout": 0.1}, {}, "dropout needs"),
        ({"solver": "lbfgs"}, {"X_val": x, "y_val": y}, "validation loss needs"),
        ({"validation_loss": True}, {}, "validation loss needs"),
        ({}, {"X_val": x}, "both X_val and y_val"),
    ]:
        with pytest.raises(ValueError, match=message):
            problem.make(**settings).fit(x, y, **arguments)
    with pytest.raises(ValueError, match="needs all of y"):
        problem.make(class_weight="balanced").partial_fit(x, y, classes=y)


def test_a_batch_of_zero_weights_takes_no_step(problems):
    x, y, *_ = problem = problems["single"]
    weighted, plain = (problem.make(batch_size=2, shuffle=False) for _ in range(2))
    weighted.fit(x[:5], y[:5], [0, 0, 1, 1, 0])
    assert weighted.loss_curve_ == plain.fit(x[2:4], y[2:4]).loss_curve_


def test_an_interrupt_keeps_the_epochs_so_far(problems):
    class Interrupting(np.random.RandomState):
        shuffles = 0

        def shuffle(self, order):
            self.shuffles += 1
            if self.shuffles > 2:
                raise KeyboardInterrupt
            super().shuffle(order)

    x, y, *_ = problem = problems["single"]
    with pytest.warns(UserWarning, match="interrupted"):
        model = problem.make(random_state=Interrupting(3)).fit(x, y)
    problem.assert_same(model, problem.make(max_iter=2).fit(x, y), 0)


def test_sparse_input_is_never_dense():
    x = sparse.eye_array(1000, 50_000, format="csc")  # 400 MB if dense.
    model = MLPRegressor(hidden_layer_sizes=2, max_iter=1, early_stopping=True, random_state=0)
    tracemalloc.start()
    model.fit(x, np.arange(1000.0)).predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
