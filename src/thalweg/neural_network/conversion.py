"""Fitted models to and from scikit-learn's own classes, by their public attributes alone."""

import copy
import math
import warnings
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from thalweg.neural_network.base import MLP, RECORDS

_SHAPE = ("n_features_in_", "feature_names_in_", "n_layers_", "n_outputs_", "out_activation_", "classes_")
_THEIR_ACTIVATIONS = ("identity", "logistic", "tanh", "relu")

Ours = TypeVar("Ours", bound=MLP)


def from_sklearn(kind: type[Ours], model: Any) -> Ours:
    their_kind = _counterpart(kind())
    if not isinstance(model, their_kind):
        given = f"{type(model).__module__}.{type(model).__name__}"
        raise TypeError(f"Expected scikit-learn's {their_kind.__name__}; got {given}.")
    check_is_fitted(model, "coefs_")
    ours = kind(**copy.deepcopy({name: getattr(model, name) for name in their_kind().get_params()}))
    _copy_fitted(model, ours)
    ours._adopt(ours._current_layers(ours.out_activation_))
    return ours


def to_sklearn(ours: MLP) -> Any:
    check_is_fitted(ours, "coefs_")
    if ours.activation not in _THEIR_ACTIVATIONS:
        raise ValueError(f"scikit-learn has no {ours.activation!r} activation, only {_THEIR_ACTIVATIONS}.")
    model = _counterpart(ours)(hidden_layer_sizes=(), solver="lbfgs", max_iter=1, random_state=0)
    y = _example_target(ours)
    with warnings.catch_warnings(action="ignore"):
        model.fit(np.zeros((len(y), 1)), y)  # The one public way to make it learn the labels.
    settings = copy.deepcopy({name: getattr(ours, name) for name in model.get_params()})
    if settings.get("loss") in ("absolute_error", "quantile"):
        settings["loss"] = "squared_error"
    _copy_fitted(ours, model.set_params(**settings))
    vars(model).pop("validation_loss_curve_", None)
    # Its stopping rules keep private counts beside these two, which only an improvement sets up.
    for name, worst in (("best_loss_", math.inf), ("best_validation_score_", -math.inf)):
        if getattr(model, name, None) is not None:
            setattr(model, name, worst)
    return model


def _counterpart(ours: MLP) -> Any:
    from sklearn import neural_network

    return neural_network.MLPClassifier if is_classifier(ours) else neural_network.MLPRegressor


def _example_target(ours: MLP) -> Any:
    if not is_classifier(ours):
        return np.zeros(1)
    multilabel = ours.n_outputs_ > 1 and ours.out_activation_ == "logistic"
    return np.eye(ours.n_outputs_, dtype=int) if multilabel else ours.classes_


def _copy_fitted(source: Any, destination: Any) -> None:
    for name in ("coefs_", "intercepts_", *_SHAPE, *RECORDS):
        if hasattr(source, name):
            setattr(destination, name, copy.deepcopy(getattr(source, name)))
