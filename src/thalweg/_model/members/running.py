"""Running a training so that a failure from outside does not cost what has been learned."""

from collections.abc import Callable
from typing import Protocol

from thalweg._model.ensemble import Outcome
from thalweg._model.members.scheduler import Status


class Training(Protocol):
    """Call `run`, and then `finish`, even if `run` was cut short, so long as it `has_model`."""

    def run(self, report: Callable[[Status], None] | None = None) -> None: ...

    @property
    def has_model(self) -> bool: ...

    def finish(self) -> Outcome: ...


def run_keeping_best(training: Training, report: Callable[[Status], None] | None) -> str | None:
    """If a cluster, a disk or the like failed after there was a model to keep, a sentence on it."""
    try:
        training.run(report)
    except (ArithmeticError, ValueError):
        raise  # Divergence and bad data would spoil that model too.
    except Exception as error:
        cause = ": ".join(filter(None, [type(error).__name__, str(error).strip().partition("\n")[0]]))
        if not training.has_model:
            if not _is_from_dask(error):
                raise
            raise ConnectionError(
                f"The cluster failed before there was a model to keep ({cause})."
            ) from error
        return f"Training was cut short ({cause})."
    return None


def _is_from_dask(error: Exception) -> bool:
    return type(error).__module__.startswith(("distributed.", "concurrent.futures."))
