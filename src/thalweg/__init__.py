"""Fast, exact feed-forward neural networks for tables and arrays, on the CPU.

`Classifier` and `Regressor` take a raw table and need no tuning. `FNN` is one network that does what it is
told, and `neural_network` stands in for scikit-learn's MLP. `load` opens a saved model.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thalweg import losses, neural_network, optimizers, schedules, streaming, tables

    __version__: str
    from thalweg._base.notices import DataWarning
    from thalweg._load import load
    from thalweg._model.insight.explanation import Explanation
    from thalweg._training.fit import DivergenceError
    from thalweg._training.history import Epoch, History
    from thalweg.estimators import Classifier, Regressor
    from thalweg.metrics import is_correct_class_single, mean_square_loss_single
    from thalweg.network import FNN

__all__ = [
    "FNN",
    "Classifier",
    "DataWarning",
    "DivergenceError",
    "Epoch",
    "Explanation",
    "History",
    "Regressor",
    "is_correct_class_single",
    "load",
    "losses",
    "mean_square_loss_single",
    "neural_network",
    "optimizers",
    "schedules",
    "streaming",
    "tables",
]
_NEED_EXTRAS = ("distributed", "export", "plots", "report")  # So `import *` leaves them out.

# Names load on first use, so that `thalweg --help` and `FNN` do not wait for scikit-learn.
_HOMES = {
    "FNN": "network",
    "Classifier": "estimators",
    "Regressor": "estimators",
    "DataWarning": "_base.notices",
    "DivergenceError": "_training.fit",
    "Epoch": "_training.history",
    "Explanation": "_model.insight.explanation",
    "History": "_training.history",
    "is_correct_class_single": "metrics",
    "mean_square_loss_single": "metrics",
    "load": "_load",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("thalweg")
    if name not in (*__all__, *_NEED_EXTRAS):
        raise AttributeError(f"module 'thalweg' has no attribute {name!r}")
    module = importlib.import_module(f"thalweg.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "__version__"})
