"""Training's progress: a bar on a terminal, plain lines in a log."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator

from thalweg._model.scheduler import Status
from thalweg.cli.terminal import say

_SECONDS_BETWEEN_LINES = 5.0


class _Clock:
    """Time left, counted from the first epoch's end so that compiling and resumed work do not skew it."""

    def __init__(self, time_limit: float | None) -> None:
        self._deadline = time.monotonic() + (time_limit or float("inf"))
        self._first: tuple[float, float] | None = None

    def describe(self, status: Status) -> str:
        now = time.monotonic()
        if status.lowest_loss is None:
            return "first epoch"
        parts = [f"{status.networks} networks trained", f"best validation loss {status.lowest_loss:.4f}"]
        began, done = self._first = self._first or (now, status.done)
        if done < status.done < 1:
            left = min((now - began) / (status.done - done) * (1 - status.done), self._deadline - now)
            parts.append(f"{datetime.timedelta(seconds=round(max(0, left)))} left")
        return ", ".join(parts)


@contextlib.contextmanager
def progress(time_limit: float | None) -> Iterator[Callable[[Status], None]]:
    """A function to call with each new status."""
    with (_bar if sys.stderr.isatty() else _lines)(_Clock(time_limit)) as report:
        yield report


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
        if (
            status.lowest_loss is not None
            and due < float("inf")
            and (time.monotonic() >= due or status.done == 1)
        ):
            say(f"{status.done:4.0%} {description}")
            due = float("inf") if status.done == 1 else time.monotonic() + _SECONDS_BETWEEN_LINES

    yield report
