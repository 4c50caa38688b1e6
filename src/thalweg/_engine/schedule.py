"""The learning rate at each step."""

import math

from thalweg._jit.language import Record, inline
from thalweg.schedules import Cosine

_MOST_STEPS = 2**62  # Endless epochs under a time limit must not wrap the kernel's integers.


class ScheduleSettings(Record):
    """The rate rises in a line for `warmup` steps, then falls along half a cosine to `final` of its peak."""

    peak: float
    final: float
    first_step: int
    warmup: int
    steps: int


def schedule_settings(schedule: Cosine, peak: float, first_step: int, steps: int) -> ScheduleSettings:
    steps = min(steps, _MOST_STEPS)
    warmup = int(schedule.warmup * steps)
    return ScheduleSettings(
        peak=peak, final=schedule.final, first_step=first_step, warmup=warmup, steps=steps
    )


@inline
def rate_at(schedule: ScheduleSettings, step: int) -> float:
    done = step - schedule.first_step
    if done < schedule.warmup:
        return schedule.peak * (done + 1) / schedule.warmup
    if schedule.final == 1:
        return schedule.peak
    angle = math.pi * (done - schedule.warmup) / (schedule.steps - schedule.warmup)
    remaining = (1 + math.cos(angle)) / 2
    return schedule.peak * (schedule.final + (1 - schedule.final) * remaining)
