"""Opening a model file of any kind."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from thalweg._format import container
from thalweg.network import FNN

if TYPE_CHECKING:
    from thalweg._model.fitted import Model


@contextlib.contextmanager
def _interpreting(path: container.FilePath) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} does not describe a model that thalweg can run: {error!r}") from None


def load_model(path: container.FilePath) -> "FNN | Model":
    """What the file holds, with no estimator around it."""
    kind, contents = container.read(path)
    with _interpreting(path):
        if kind == "network":
            return FNN.from_contents(contents)
        if kind != "model":
            raise ValueError(f"it holds a {kind}")
        from thalweg._model.fitted import Model  # An FNN's user need not wait for Polars to load.

        return Model.from_contents(contents)


def load(path: container.FilePath) -> Any:
    """Open a model file. Nothing in it is run, and files of every earlier release open.

    Parameters
    ----------
    path : str or path
        A file that `save` or ``thalweg train`` wrote.

    Returns
    -------
    FNN, Classifier or Regressor
        Fitted, and with the settings that it was trained with.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     FNN([3, 8, 1]).save(f"{folder}/net.thalweg")
    ...     load(f"{folder}/net.thalweg").sizes
    [3, 8, 1]
    """
    model = load_model(path)
    if isinstance(model, FNN):
        return model
    from thalweg.estimators import from_model

    with _interpreting(path):
        return from_model(model)
