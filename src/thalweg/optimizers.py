"""The optimisers that `FNN.fit` takes. In their formulas θ is a parameter, g its gradient and r the rate."""

from dataclasses import dataclass

from thalweg._base import checks

__all__ = ["OPTIMIZERS", "SGD", "Adam", "AdamW", "Optimizer", "get"]


class Optimizer:
    """What `SGD`, `Adam` and `AdamW` have in common.

    An optimiser holds settings only. Its running means live with the network, so that training can go on
    later, and one object can serve many networks.

    Attributes
    ----------
    family : str
        Optimisers of one family take over each other's running means. Another family starts them afresh.

    Examples
    --------
    >>> from thalweg import optimizers
    >>> optimizers.Adam().family == optimizers.AdamW().family
    True
    """

    family: str


@dataclass(frozen=True)
class SGD(Optimizer):
    """Stochastic gradient descent, with or without momentum.

    Each step is v ← momentum·v − r·g, and then θ ← θ + v.

    Parameters
    ----------
    momentum : float, default 0
        The share of the velocity v that a step keeps, at least 0 and below 1.
    nesterov : bool, default False
        Look ahead: θ ← θ + momentum·v − r·g, with the new v.

    Examples
    --------
    >>> from thalweg import FNN, optimizers
    >>> net = FNN([1, 1], random_state=0)
    >>> optimizer = optimizers.SGD(momentum=0.9)
    >>> history = net.fit([[0], [1]], [1, 3], epochs=200, learning_rate=0.1, optimizer=optimizer)
    >>> round(float(net.infer([2])[0]), 1)
    5.0
    """

    family = "sgd"
    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        checks.number("momentum", self.momentum, below=1)


@dataclass(frozen=True)
class Adam(Optimizer):
    """Kingma and Ba's optimiser, which scales each parameter's step by the size of its gradients.

    Each step is θ ← θ − r·m / (√v + epsilon), where m and v are running means of g and g², corrected for
    having started at 0.

    Parameters
    ----------
    beta1 : float, default 0.9
        The share of m that a step keeps, at least 0 and below 1.
    beta2 : float, default 0.999
        The same for v.
    epsilon : float, default 1e-8
        Keeps the divisor above 0.

    Examples
    --------
    >>> from thalweg import FNN, optimizers
    >>> net = FNN([1, 1], random_state=0)
    >>> optimizer = optimizers.Adam(beta2=0.99)
    >>> history = net.fit([[0], [1]], [1, 3], epochs=300, learning_rate=0.1, optimizer=optimizer)
    >>> round(float(net.infer([2])[0]), 1)
    5.0
    """

    family = "adam"
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        checks.number("beta1", self.beta1, below=1)
        checks.number("beta2", self.beta2, below=1)
        checks.number("epsilon", self.epsilon, positive=True)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam that also shrinks the parameters at each step.

    The shrinking, θ ← θ·(1 − r·decoupled_decay), comes before Adam's step. Unlike `FNN`'s `weight_decay`,
    it is no part of the loss or of its gradient.

    Parameters
    ----------
    beta1 : float, default 0.9
        The share of the gradient's running mean that a step keeps, at least 0 and below 1.
    beta2 : float, default 0.999
        The same for the running mean of its square.
    epsilon : float, default 1e-8
        Keeps the divisor above 0.
    decoupled_decay : float, default 0.01
        How hard the parameters shrink, biases too.

    Examples
    --------
    >>> from thalweg import FNN, optimizers
    >>> net = FNN([1, 1], random_state=0)
    >>> optimizer = optimizers.AdamW(decoupled_decay=1.0)
    >>> history = net.fit([[0], [1]], [1, 3], epochs=300, learning_rate=0.1, optimizer=optimizer)
    >>> bool(net.infer([2])[0] < 4)  # With no decay it is 5.
    True
    """

    decoupled_decay: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("decoupled_decay", self.decoupled_decay)


OPTIMIZERS: dict[str, Optimizer] = {
    "sgd": SGD(),
    "momentum": SGD(momentum=0.9),
    "nesterov": SGD(momentum=0.9, nesterov=True),
    "adam": Adam(),
    "adamw": AdamW(),
}
"""The optimisers that have a name."""


def get(optimizer: str | Optimizer) -> Optimizer:
    """Look an optimiser up by its name.

    Parameters
    ----------
    optimizer : {"sgd", "momentum", "nesterov", "adam", "adamw"} or Optimizer
        A name, or an object, which is returned as it is.

    Returns
    -------
    Optimizer
        The optimiser's settings.

    Examples
    --------
    >>> from thalweg import optimizers
    >>> optimizers.get("nesterov")
    SGD(momentum=0.9, nesterov=True)
    """
    if isinstance(optimizer, Optimizer):
        return optimizer
    return checks.choose("optimizer", optimizer, OPTIMIZERS)
