"""`MLPClassifier`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.data import Examples
from thalweg.losses import BinaryCrossEntropy, CrossEntropy, Loss
from thalweg.losses.classes import ClippedBinaryCrossEntropy, ClippedCrossEntropy
from thalweg.neural_network import conversion, labels
from thalweg.neural_network.base import MLP, has_stochastic_solver
from thalweg.neural_network.layers import Layers
from thalweg.neural_network.settings import HiddenSizes, Seed

_TRUE_LOSSES = CrossEntropy(), BinaryCrossEntropy()
_CLIPPED_LOSSES = ClippedCrossEntropy(), ClippedBinaryCrossEntropy()


class MLPClassifier(ClassifierMixin, MLP):  # type: ignore[misc]
    """scikit-learn's `MLPClassifier` on the compiled engine: the same parameters, attributes and model.

    It adds `class_weight` (a dict or "balanced"), `dropout`, `validation_loss`, `n_jobs`, `precision`
    and the activations "leaky_relu", "gelu" and "silu".

    >>> model = MLPClassifier((8,), solver="lbfgs", random_state=0).fit([[0.0], [1.0]], ["no", "yes"])
    >>> model.predict([[0.9]]).tolist()
    ['yes']
    """

    classes_: Array
    class_weight: Mapping[Any, float] | str | None

    def __init__(
        self,
        hidden_layer_sizes: HiddenSizes = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        validation_loss: bool = False,
        n_jobs: int | None = None,
        precision: str | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(locals())

    @available_if(has_stochastic_solver)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call needs `classes`, all the labels to come."""
        with self._undone_on_error():
            if classes is not None:
                self._declare(classes)
            elif not hasattr(self, "classes_"):
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self._fit_chunk(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's most probable label; for multilabel targets, a 0 or 1 for each label."""
        chosen = labels.decide(self._outputs(X), self.out_activation_)
        # With a single class, either side of one half is that class.
        return chosen if chosen.shape[1] > 1 else self.classes_.take(chosen[:, 0], mode="clip")

    def predict_proba(self, X: Any) -> Array:
        """A column of probabilities for each of `classes_`."""
        probabilities = self._outputs(X)
        return np.hstack([1 - probabilities, probabilities]) if probabilities.shape[1] == 1 else probabilities

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        logarithms: Array = np.log(self.predict_proba(X))
        return logarithms

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """A copy of a fitted `sklearn.neural_network.MLPClassifier`."""
        return conversion.from_sklearn(cls, model)

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.neural_network.MLPClassifier` that predicts the same."""
        return conversion.to_sklearn(self)

    def _declare(self, classes: Any) -> None:
        known = getattr(self, "classes_", None)
        if known is not None and np.array_equal(known, classes):
            return
        declared = labels.classes_in(np.asarray(classes))
        if known is not None and not np.array_equal(known, declared):
            raise ValueError(f"classes={classes!r} is not the same as on the last call, which had {known!r}.")
        self.classes_ = declared

    def _check_settings(self) -> None:
        super()._check_settings()
        if isinstance(self.class_weight, Mapping):
            for weight in self.class_weight.values():
                checks.number("Each class_weight", weight)
        elif self.class_weight is not None:
            checks.choose("class_weight (which can also be a dict)", self.class_weight, {"balanced": None})

    def _learn_target(self, y: Array, fresh: bool, whole: bool) -> int:
        if whole:
            classes = labels.classes_in(y)
            if not fresh and hasattr(self, "classes_") and not np.array_equal(classes, self.classes_):
                raise ValueError(  # Existing code matches these words.
                    "warm_start can only be used where `y` has the same classes as in the previous call "
                    f"to fit. Previously got {self.classes_}, `y` has {classes}"
                )
            self.classes_ = classes
        self._multilabel = y.ndim == 2
        count = len(self.classes_)
        outputs = count if self._multilabel or count > 2 else 1
        if not fresh and getattr(self, "out_activation_", None) not in (None, self._loss(outputs).link):
            raise ValueError(
                "Training cannot go on with multilabel targets after single labels, or the reverse."
            )
        self._weight_by_class = None if self.class_weight is None else self._weigh_classes(y, whole)
        return outputs

    def _weigh_classes(self, y: Array, whole: bool) -> Array:
        if self._multilabel:
            raise ValueError("class_weight needs one label a row. For multilabel targets use sample_weight.")
        if not isinstance(self.class_weight, Mapping):
            if not whole:
                raise ValueError(
                    "class_weight='balanced' needs all of y, so it cannot be used with partial_fit. "
                    "Give a dict of weights."
                )
            return np.asarray(compute_class_weight("balanced", classes=self.classes_, y=y))
        classes = self.classes_.tolist()
        unknown = [label for label in self.class_weight if label not in classes]
        # If every class has its weight, the others are no typing mistake: a fold may lack a class.
        if unknown and not all(label in self.class_weight for label in classes):
            raise ValueError(f"class_weight names {unknown}, but the classes are {classes}.")
        return np.array([self.class_weight.get(label, 1.0) for label in classes], float)

    def _loss(self, outputs: int) -> Loss:
        # A line search fails where the loss is flat and its gradient is not, so L-BFGS gets the true loss.
        softmax, logistic = _TRUE_LOSSES if self.solver == "lbfgs" else _CLIPPED_LOSSES
        return logistic if self._multilabel or outputs == 1 else softmax

    def _encode(self, y: Array, layers: Layers, name: str) -> Array:
        encode = labels.indicators if self._multilabel else labels.indices
        return checks.for_kernel(encode(y, self.classes_, name), layers.dtype)

    def _class_weights(self, target: Array) -> Array | None:
        return None if self._weight_by_class is None else self._weight_by_class[target[:, 0].astype(np.intp)]

    def _strata(self, target: Array) -> Array | None:
        """scikit-learn stratifies only when there is a single output, and its errors use these names."""
        return np.where(target[:, 0], "True", "False") if self.n_outputs_ == 1 else None

    def _validation_score(self, prediction: Array, examples: Examples) -> float:
        right = (labels.decide(prediction, self.out_activation_) == examples.target).all(axis=1)
        return float(np.average(right, weights=examples.weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
