"""Tables whose rows are tied to each other by time, by groups or as copies."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit


def drifting(rows, seed=0):
    """In the order of `day`. Each day has a level of its own, which no later day shares for long."""
    rng, day = np.random.default_rng(seed), np.arange(rows) // 40
    level = lfilter([0.9], [1, -0.5], rng.normal(size=day[-1] + 1))
    x = pd.DataFrame({"day": day, "a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    return x, (x["a"] + level[day] + 0.3 * rng.normal(size=rows)).to_numpy()


def noise_five_times(rows=200):
    rng = np.random.default_rng(0)
    order = rng.permutation(5 * rows) % rows
    return rng.normal(size=(rows, 10))[order], rng.integers(2, size=rows)[order]


def visits(patients, spelling, first=0):
    """Ten shuffled visits of each patient, who has one label."""
    rng = np.random.default_rng(first)
    patient = rng.permutation(10 * patients) % patients
    marker, age = rng.normal(size=patients), rng.integers(20, 90, patients)
    x = pd.DataFrame(
        {
            "patient_id": [spelling.format(first + each) for each in patient],
            "age": age[patient],
            "marker": marker[patient] + 0.3 * rng.normal(size=len(patient)),
            "pulse": rng.normal(70, 8, len(patient)),
        }
    )
    return x, (rng.random(patients) < expit(1.3 * marker))[patient]
