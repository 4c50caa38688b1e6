"""Where results may be written."""

import contextlib
import itertools
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from thalweg.tables.chunks import STANDARD_INPUT, list_files

_ENDING = ".thalweg"


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written, or that is an input or another output."""
    files = [file for path in inputs if path for file in list_files(path)]
    read = [os.stat(sys.stdin.fileno() if path == STANDARD_INPUT else path) for path in files]
    written: set[Path] = set()
    for output in outputs:
        if output is None:
            continue
        path = Path(os.path.realpath(output))
        if path.is_dir() or str(output).endswith(os.sep):
            raise ValueError(f"Cannot write {str(output)!r}: it names a folder, not a file.")
        if path in written:
            raise ValueError(f"Cannot write {output}: it is named for two outputs.")
        if path.is_file() and any(os.path.samestat(path.stat(), status) for status in read):
            raise ValueError(f"Cannot write {output}: it is an input. Choose another name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError(f"Cannot write {output}: it is read-only.")
        if not _is_device(Path(output)):
            try:
                tempfile.TemporaryFile(dir=path.parent).close()
            except OSError as error:
                raise ValueError(f"Cannot write {output}: {error.strerror} ({path.parent}).") from None
        written.add(path)


class Destination(NamedTuple):
    """Where a run of `train` leaves its model, and its checkpoints meanwhile."""

    model: Path
    is_named: bool
    """The user chose it, and so agreed to replace what is there."""

    @classmethod
    def choose(cls, out: str | None, data: str, *, resume: bool) -> "Destination":
        if out is not None:
            return cls(Path(out), True)
        name = "model" if data == STANDARD_INPUT else Path(os.path.abspath(data).removesuffix(".gz")).stem
        first = Path(name + _ENDING)
        *taken, free = _up_to_a_free_name(first)
        unfinished = [path for path in taken if _checkpoint_of(path).exists()]
        return cls(unfinished[-1] if resume and unfinished else free, False)

    @property
    def checkpoint(self) -> Path | None:
        return None if _is_device(self.model) else _checkpoint_of(self.model)

    def settle(self, *, interrupted: bool) -> Path:
        """The file to save in now. A model cut short replaces nothing, even under a chosen name."""
        if not self.model.is_file() or (self.is_named and not interrupted):
            return self.model
        *_, free = _up_to_a_free_name(self.model)
        return free


def save_somewhere(save: Callable[[Path], None], wanted: Path, notify: Callable[[str], None]) -> Path:
    """Save in `wanted` or, if its disk is full or gone, in the current, home or temporary folder."""
    try:
        save(wanted)
    except OSError as error:
        for folder in _other_folders():
            with contextlib.suppress(OSError):
                *_, free = _up_to_a_free_name(folder / f"{wanted.stem}{_ENDING}")
                save(free)
                notify(f"Cannot write {wanted} ({error.strerror}), so the model is saved in {free}.")
                return free
        raise
    return wanted


def _other_folders() -> Iterator[Path]:
    for find in (Path.cwd, Path.home, tempfile.gettempdir):
        with contextlib.suppress(OSError, RuntimeError):  # Any of them may not exist.
            yield Path(find())


def _up_to_a_free_name(first: Path) -> Iterator[Path]:
    for number in itertools.count(1):
        path = first.with_stem(f"{first.stem}-{number}") if number > 1 else first
        yield path
        if not (os.path.lexists(path) or _checkpoint_of(path).exists()):
            return


def _checkpoint_of(model: Path) -> Path:
    return Path(f"{model}.checkpoint")


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()
