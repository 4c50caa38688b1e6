"""The members' progress on disk, from which a killed run goes on to the same model."""

import dataclasses
import hashlib
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from thalweg._format import container, records
from thalweg._format.container import Contents
from thalweg._model.problem import Problem
from thalweg._training.fit import Fit

_STATES = ("state", "judged", "kept")


class Checkpoint:
    """Writes `path` at the end of an epoch once `seconds` have passed since it last did."""

    def __init__(self, path: Path, problem: Problem, seconds: float, *, resume: bool) -> None:
        self.path, self._seconds, self._problem = path, seconds, problem
        self._members: dict[str, Contents] = {}
        self._lock, self._written = threading.Lock(), time.monotonic()
        self._noted: dict[int, float] = {}
        self._digest: str | None = None
        if resume:
            self._read()

    def restore(self, index: int, fit: Fit) -> None:
        if saved := self._members.get(str(index)):
            for name in _STATES:
                if name in saved.settings:
                    getattr(fit, name).take(
                        records.state_from_contents(saved.settings[name], saved.tensors, f"{index}.{name}.")
                    )
            fit.history = records.history_from_json(saved.settings["history"])

    def note(self, index: int, fit: Fit) -> None:
        """Call at the end of each epoch."""
        now, finished = time.monotonic(), fit.history.stopped == "epochs"
        is_due = now - self._noted.setdefault(index, now) >= self._seconds
        if not (finished or (is_due and fit.history.stopped == "running")):
            return
        self._noted[index] = now
        saved = Contents({"history": dataclasses.asdict(fit.history)}, {})
        for name in ["kept"] if finished else _STATES:
            saved.settings[name], tensors = records.state_to_contents(
                getattr(fit, name).copy(), f"{index}.{name}."
            )
            saved.tensors.update(tensors)
        with self._lock:
            self._members[str(index)] = saved
            if now - self._written >= self._seconds:
                self._write()

    def _write(self) -> None:
        settings = {
            "digest": self._fingerprint(),
            "members": {index: saved.settings for index, saved in self._members.items()},
        }
        tensors = {name: tensor for saved in self._members.values() for name, tensor in saved.tensors.items()}
        container.write(self.path, "checkpoint", Contents(settings, tensors))
        self._written = time.monotonic()

    def _read(self) -> None:
        kind, (settings, tensors) = container.read(self.path)
        if kind != "checkpoint" or settings["digest"] != self._fingerprint():
            raise ValueError(
                f"{self.path} comes from a run with other data or options, so this one cannot resume it."
            )
        for index, saved in settings["members"].items():
            self._members[index] = Contents(
                saved, {name: tensor for name, tensor in tensors.items() if name.startswith(f"{index}.")}
            )

    def _fingerprint(self) -> str:
        if self._digest is None:
            problem = self._problem
            options = dataclasses.replace(
                problem.options, n_jobs=None, time_limit=None, random_state=problem.seed
            )
            digest = hashlib.sha256(repr(options).encode())
            arrays: list[Any] = [*problem.training, *(problem.validation or ())]
            for array in arrays:
                digest.update(b"" if array is None else np.ascontiguousarray(array).data)
            self._digest = digest.hexdigest()
        return self._digest
