"""The members' progress on disk, from which a killed run goes on to the same model."""

import copy
import hashlib
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from thalweg._base.checks import Array
from thalweg._format import container, records
from thalweg._model.members.judge import Judge, Verdict
from thalweg._model.problem import Problem
from thalweg._model.settings import settings_to_json
from thalweg._training.fit import Fit, Snapshot


class Checkpoint:
    """Writes `path` at the end of an epoch once `seconds` have passed since it last did."""

    def __init__(
        self, path: Path, problem: Problem, seconds: float, notify: Callable[[str], None], *, resume: bool
    ) -> None:
        self._notify, self._has_failed = notify, False
        self.path, self._seconds, self._problem = path, seconds, problem
        self._snapshots: dict[str, tuple[Snapshot, Verdict | None]] = {}
        self._lock, self._written = threading.Lock(), time.monotonic()
        self._noted: dict[str, float] = {}
        self._digest: str | None = None
        if resume:
            self._read()

    def restore(self, name: str, fit: Fit, judge: Judge | None) -> None:
        if name in self._snapshots:
            snapshot, verdict = self._snapshots[name]
            fit.restore(snapshot._replace(history=copy.deepcopy(snapshot.history)))
            if judge and verdict:
                judge.verdict = copy.deepcopy(verdict)

    def note(self, name: str, fit: Fit, judge: Judge | None) -> None:
        """Call at the end of each epoch."""
        now, finished = time.monotonic(), fit.history.stopped == "epochs"
        is_due = now - self._noted.setdefault(name, now) >= self._seconds
        if not (finished or (is_due and fit.history.stopped == "running")):
            return
        self._noted[name], snapshot = now, (fit.snapshot(), copy.deepcopy(judge.verdict) if judge else None)
        with self._lock:
            self._snapshots[name] = snapshot
            if now - self._written >= self._seconds:
                self._write()

    def _write(self) -> None:
        tensors: dict[str, Array] = {}
        record = {"digest": self._fingerprint(), "members": records.pack(self._snapshots, tensors)}
        try:
            container.write(self.path, "checkpoint", container.Contents(record, tensors))
        except OSError as error:
            if not self._has_failed:
                self._notify(
                    f"The checkpoint {self.path} cannot be written ({error.strerror}). Training goes on."
                )
            self._has_failed = True
        self._written = time.monotonic()

    def _read(self) -> None:
        kind, (record, tensors) = container.read(self.path)
        if kind != "checkpoint" or record["digest"] != self._fingerprint():
            raise ValueError(
                f"{self.path} comes from a run with other data or options, so this one cannot resume it."
            )
        self._snapshots = records.unpack(
            record["members"], dict[str, tuple[Snapshot, Verdict | None]], tensors
        )

    def _fingerprint(self) -> str:
        if self._digest is None:
            problem = self._problem
            free = {"n_jobs": None, "time_limit": None, "random_state": problem.seed}
            digest = hashlib.sha256(repr(settings_to_json(vars(problem.settings) | free)).encode())
            for array in (problem.x, problem.target, problem.weights):
                digest.update(b"" if array is None else np.ascontiguousarray(array).data)
            self._digest = digest.hexdigest()
        return self._digest
