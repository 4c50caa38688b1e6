"""How the learning rate changes over the steps of one fit."""

import math
from dataclasses import dataclass

from thalweg._base import checks
from thalweg._jit.language import Record, inline


class Course(Record):
    """The rate rises in a line for `warmup` steps, then falls along half a cosine to `final` of its peak."""

    peak: float
    final: float
    first_step: int
    warmup: int
    steps: int


@inline
def rate_at(course: Course, step: int) -> float:
    done = step - course.first_step
    if done < course.warmup:
        return course.peak * (done + 1) / course.warmup
    if course.final == 1:
        return course.peak
    remaining = (1 + math.cos(math.pi * (done - course.warmup) / (course.steps - course.warmup))) / 2
    return course.peak * (course.final + (1 - course.final) * remaining)


@dataclass(frozen=True)
class Cosine:
    """A straight rise over the first `warmup` share of steps, then a cosine fall to `final` of the rate."""

    warmup: float = 0.05
    final: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "warmup", checks.number("warmup", self.warmup, below=1))
        object.__setattr__(self, "final", checks.number("final", self.final))

    def course(self, peak: float, first_step: int, steps: int) -> Course:
        steps = min(steps, 2**62)  # Endless epochs under a time limit must not wrap the kernel's integers.
        warmup = int(self.warmup * steps)
        return Course(peak=peak, final=self.final, first_step=first_step, warmup=warmup, steps=steps)


SCHEDULES = {"constant": Cosine(warmup=0, final=1), "cosine": Cosine()}


def get(schedule: str | Cosine) -> Cosine:
    return schedule if isinstance(schedule, Cosine) else checks.choose("schedule", schedule, SCHEDULES)
