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
    """A quicker stand-in for scikit-learn's `MLPClassifier`.

    It takes the same parameters, and a `random_state` gives the same model up to rounding. The options
    marked "Added" change nothing at their defaults. Scale the inputs first. float32 input trains in
    float32, and any other in float64.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default (100,)
        Each hidden layer's units. With none, the model is linear.
    activation : str, default "relu"
        That of the hidden layers: "relu", "tanh", "logistic" or "identity", or one of the added
        "leaky_relu", "gelu" and "silu".
    solver : {"adam", "sgd", "lbfgs"}, default "adam"
        The first two step by batches. L-BFGS takes all the rows at once, which suits small data.
    alpha : float, default 0.0001
        Adds alpha/(2·S)·Σ W² to the loss, where S is the batch's rows or summed weight. Biases are exempt.
    batch_size : int or "auto", default "auto"
        The rows in a step. "auto" is 200, or all if there are fewer.
    learning_rate : {"constant", "invscaling", "adaptive"}, default "constant"
        For SGD. "invscaling" divides the first rate by (rows seen + 1) ** `power_t` after each epoch.
        "adaptive" answers a stall by dividing the rate by 5, until it is down to 1e-6.
    learning_rate_init : float, default 0.001
        The first rate of Adam and SGD.
    power_t : float, default 0.5
        The exponent of "invscaling".
    max_iter : int, default 200
        The most epochs, or iterations of L-BFGS. Reaching it gives a `ConvergenceWarning`.
    shuffle : bool, default True
        Take the rows in a new order in each epoch.
    random_state : int or numpy.random.RandomState, optional
        Fixes the starting weights, the shuffles, the held-out rows and the dropout.
    tol : float, default 0.0001
        The least gain in the loss or validation score that counts as progress. L-BFGS stops once no
        slope is steeper than this.
    verbose : bool, default False
        Print a line after each epoch.
    warm_start : bool, default False
        Let `fit` go on from the present weights.
    momentum : float, default 0.9
        The share of its velocity that SGD keeps at each step, from 0 to 1.
    nesterovs_momentum : bool, default True
        Let SGD look ahead along its velocity.
    early_stopping : bool, default False
        Judge progress by the accuracy of held-out rows, and end with the best epoch's weights.
    validation_fraction : float, default 0.1
        The share of the rows that `early_stopping` holds out.
    beta_1 : float, default 0.9
        The share of the gradient's running mean that Adam keeps at each step.
    beta_2 : float, default 0.999
        The same for the running mean of its square.
    epsilon : float, default 1e-8
        Keeps Adam's divisor above 0.
    n_iter_no_change : int, default 10
        Training has stalled after more than this many epochs in a row with no progress.
    max_fun : int, default 15000
        The most evaluations of the loss by L-BFGS.
    dropout : float, default 0
        Added: the share of hidden outputs set to zero in each step. Not for L-BFGS.
    validation_loss : bool, default False
        Added: fill `validation_loss_curve_` from the rows that `early_stopping` holds out.
    n_jobs : int, optional
        Added: the number of threads. By default, as many as the work repays; -1 is every core.
    precision : {"mixed", "int8", "bfloat16", "float32", "float64"}, optional
        Added: the arithmetic of Adam's and SGD's products, by default that of X. "mixed" is the quickest
        on this CPU that keeps accuracy. "int8" and "bfloat16" need float32 X, and are float32 on
        a CPU without them.
    class_weight : dict or "balanced", optional
        Added: a weight for each class, which multiplies `sample_weight`. "balanced" gives every class the
        same total. Not for multilabel targets.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels, or the columns' numbers for multilabel targets.
    coefs_ : list of ndarray
        Each layer's weights, of shape (inputs, units). Editing or assigning them takes effect at once.
    intercepts_ : list of ndarray
        Each layer's biases.
    loss_ : float
        The latest training loss, with its penalty.
    loss_curve_ : list of float
        That loss for each epoch of Adam or SGD.
    best_loss_ : float or None
        The lowest of those, or None with `early_stopping`.
    validation_scores_ : list of float or None
        With `early_stopping`, the held-out rows' score after each epoch.
    best_validation_score_ : float or None
        The highest of those.
    validation_loss_curve_ : list of float or None
        With `X_val` or `validation_loss`, the validation rows' loss after each epoch, with no penalty.
    n_iter_ : int
        The epochs or iterations of the latest fit.
    t_ : int
        The rows that Adam or SGD has trained on, over all epochs.
    n_layers_ : int
        The number of layers, counting the input as one.
    n_outputs_ : int
        The last layer's units.
    out_activation_ : str
        The last layer's link.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame with text for all of them.

    See Also
    --------
    thalweg.Classifier : A tuned ensemble that reads a raw table.

    Examples
    --------
    >>> from thalweg.neural_network import MLPClassifier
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
        """Train for one epoch on these rows, going on from the present weights. Not for L-BFGS.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (rows, features)
            The inputs.
        y : array_like of shape (rows,) or (rows, labels)
            A label for each row, or a matrix of 0 and 1 for multilabel targets.
        sample_weight : array_like of shape (rows,), optional
            Each row's weight, at least 0.
        classes : array_like, optional
            All the labels that will ever come. The first call needs it.

        Returns
        -------
        MLPClassifier
            This estimator.

        Examples
        --------
        >>> from thalweg.neural_network import MLPClassifier
        >>> model = MLPClassifier(random_state=0).partial_fit([[0.0]], ["no"], classes=["no", "yes"])
        >>> len(model.partial_fit([[1.0]], ["yes"]).loss_curve_)
        2
        """
        with self._undone_on_error():
            if classes is not None:
                self._declare(classes)
            elif not hasattr(self, "classes_"):
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self._fit_chunk(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """Choose each row's most probable label.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (rows, features)
            The inputs.

        Returns
        -------
        ndarray of shape (rows,) or (rows, labels)
            One of `classes_` for each row, or for multilabel targets a 0 or 1 for each label.

        Examples
        --------
        >>> from thalweg.neural_network import MLPClassifier
        >>> model = MLPClassifier((), solver="lbfgs", random_state=0).fit([[0.0], [1.0]], ["no", "yes"])
        >>> model.predict([[0.1], [0.9]]).tolist()
        ['no', 'yes']
        """
        chosen = labels.decide(self._outputs(X), self.out_activation_)
        # With a single class, either side of one half is that class.
        return chosen if chosen.shape[1] > 1 else self.classes_.take(chosen[:, 0], mode="clip")

    def predict_proba(self, X: Any) -> Array:
        """Find each class's probability.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (rows, features)
            The inputs.

        Returns
        -------
        ndarray of shape (rows, classes)
            A column for each of `classes_`. A row sums to 1, unless the targets are multilabel.

        Examples
        --------
        >>> from thalweg.neural_network import MLPClassifier
        >>> model = MLPClassifier((), solver="lbfgs", random_state=0).fit([[0.0], [1.0]], ["no", "yes"])
        >>> model.predict_proba([[0.5]]).round(1).tolist()
        [[0.5, 0.5]]
        """
        probabilities = self._outputs(X)
        return np.hstack([1 - probabilities, probabilities]) if probabilities.shape[1] == 1 else probabilities

    def predict_log_proba(self, X: Any) -> Array:
        """Find the natural logarithm of each class's probability.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (rows, features)
            The inputs.

        Returns
        -------
        ndarray of shape (rows, classes)
            A column for each of `classes_`.

        Examples
        --------
        >>> from thalweg.neural_network import MLPClassifier
        >>> model = MLPClassifier((), solver="lbfgs", random_state=0).fit([[0.0], [1.0]], ["no", "yes"])
        >>> model.predict_log_proba([[0.5]]).round(1).tolist()
        [[-0.7, -0.7]]
        """
        logarithms: Array = np.log(self.predict_proba(X))
        return logarithms

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """Copy a model that scikit-learn has fitted. Further training starts with a fresh optimiser.

        Parameters
        ----------
        model : sklearn.neural_network.MLPClassifier
            A fitted model, which is left as it is.

        Returns
        -------
        MLPClassifier
            A model with the same settings, weights and predictions.

        Examples
        --------
        >>> from sklearn import neural_network
        >>> from thalweg.neural_network import MLPClassifier
        >>> theirs = neural_network.MLPClassifier(solver="lbfgs", random_state=0)
        >>> ours = MLPClassifier.from_sklearn(theirs.fit([[0.0], [1.0]], ["no", "yes"]))
        >>> bool((ours.coefs_[0] == theirs.coefs_[0]).all())
        True
        """
        return conversion.from_sklearn(cls, model)

    def to_sklearn(self) -> Any:
        """Copy this model into scikit-learn's own class, for tools that check the class.

        The added options are dropped, and the added activations are refused.

        Returns
        -------
        sklearn.neural_network.MLPClassifier
            A fitted model that predicts the same.

        Examples
        --------
        >>> from thalweg.neural_network import MLPClassifier
        >>> model = MLPClassifier((), solver="lbfgs", random_state=0).fit([[0.0], [1.0]], ["no", "yes"])
        >>> type(model.to_sklearn()).__module__.split(".")[0]
        'sklearn'
        """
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
