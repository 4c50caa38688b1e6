"""Training's progress: a bar on a terminal or in a notebook, plain lines in a log."""

import contextlib
import datetime
import importlib
import sys
import time
from collections.abc import Callable, Iterator

from thalweg._model.members.scheduler import Status

_SECONDS_BETWEEN_LINES = 5.0


class _Clock:
    """Time left, counted from the first epoch's end so that compiling and resumed work do not skew it."""

    def __init__(self, time_limit: float | None) -> None:
        self._deadline = time.monotonic() + (time_limit or float("inf"))
        self._first: tuple[float, float] | None = None

    def describe(self, status: Status) -> str:
        now = time.monotonic()
        if not _has_begun(status):
            return "first epoch"
        parts = [f"{status.networks} networks trained"]
        if status.lowest_loss is not None:
            parts.append(f"best validation loss {status.lowest_loss:.4f}")
        began, done = self._first = self._first or (now, status.done)
        if done < status.done < 1:
            left = min((now - began) / (status.done - done) * (1 - status.done), self._deadline - now)
            parts.append(f"{datetime.timedelta(seconds=round(max(0, left)))} left")
        return ", ".join(parts)


def _has_begun(status: Status) -> bool:
    return status.lowest_loss is not None or status.networks > 0


@contextlib.contextmanager
def progress(time_limit: float | None) -> Iterator[Callable[[Status], None]]:
    """A function to call with each new status."""
    form = _in_notebook if _is_notebook() else _bar if sys.stderr.isatty() else _lines
    with form(_Clock(time_limit)) as report:
        yield report


def _is_notebook() -> bool:
    """Of IPython's shells, only those behind a page have a kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextlib.contextmanager
def _in_notebook(clock: _Clock) -> Iterator[Callable[[Status], None]]:
    """The browser's own bar, as Rich's would need widgets to be installed."""

    def shown(status: Status) -> dict[str, str]:
        words = f"{status.done:.0%} {clock.describe(status)}"
        return {"text/plain": words, "text/html": f'<progress value="{status.done:.3f}"></progress> {words}'}

    display = importlib.import_module("IPython.display").display
    output = display(shown(Status(0.0, 0, None)), raw=True, display_id=True)
    yield lambda status: output.update(shown(status), raw=True)


@contextlib.contextmanager
def _bar(clock: _Clock) -> Iterator[Callable[[Status], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = BarColumn(20), TaskProgressColumn(), "{task.description}"
    console = Console(stderr=True)
    console.width -= 3  # The terminal's echo of Ctrl-C must not wrap the line.
    with Progress(*columns, console=console, auto_refresh=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda status: bar.update(
            task, completed=status.done, description=clock.describe(status), refresh=True
        )


@contextlib.contextmanager
def _lines(clock: _Clock) -> Iterator[Callable[[Status], None]]:
    due = 0.0

    def report(status: Status) -> None:
        nonlocal due
        description = clock.describe(status)
        if _has_begun(status) and due < float("inf") and (time.monotonic() >= due or status.done == 1):
            print(f"{status.done:4.0%} {description}", file=sys.stderr, flush=True)
            due = float("inf") if status.done == 1 else time.monotonic() + _SECONDS_BETWEEN_LINES

    yield report
