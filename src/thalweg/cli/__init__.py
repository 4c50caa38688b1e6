"""The `thalweg` command. `app` declares it; each subcommand's work is in the module of that name."""

import sys
from typing import NoReturn

from thalweg.cli.app import app
from thalweg.cli.terminal import say


def main() -> None:
    """Run the command in `sys.argv`, and report a user's mistake in one line."""
    try:
        app(prog_name="thalweg")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        _fail(f"There is not enough memory for this data and these options. {error}")
    except (ValueError, ArithmeticError, ImportError) as error:
        _fail(str(error))


def _fail(message: str) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(1)
