"""The designs of member. Each errs in its own way, and held-out rows decide between them.

They were picked together from random settings, each for what it added to a blend of the others.
Scaling, the starting weights and the per-layer rates follow RealMLP (Holzmüller, Grinsztajn and
Steinwart); the piecewise-linear curves follow Gorishniy, Rubachev and Babenko.
"""

import dataclasses

from thalweg._model.members.design import Design

_MOST_LEVELS_BESIDE_STATISTICS = 100

SMOOTH = Design(
    "smooth",
    (128, 128, 128),
    learning_rate=0.18,
    decoupled_decay=0.011,
    label_smoothing=0.03,
    ramps=((12, 1.0),),
    curve_width=4,
    curve_start=0.25,
    curve_rate=0.12,
)
"""Lightly regularised, with gentle curves: for targets that vary smoothly with many columns."""

STEPPED = Design(
    "stepped",
    (128, 128, 128),
    "relu",
    learning_rate=0.14,
    dropout=0.15,
    decoupled_decay=0.095,
    label_smoothing=0.08,
    ramps=((16, 1.0), (64, 0.5)),
    curve_width=2,
    curve_start=0.03,
    curve_rate=0.07,
    curve_decay=10,
    level_decay=4,
    statistics=True,
    most_levels=_MOST_LEVELS_BESIDE_STATISTICS,
)
"""Strong decay silences idle columns and bears drift, and fine curves find thresholds, as trees do."""

DETAILED = Design(
    "detailed",
    (128, 128, 128),
    "silu",
    learning_rate=0.26,
    decoupled_decay=0.006,
    ramps=((16, 1.0), (64, 0.5)),
    curve_width=6,
    curve_start=0.06,
    curve_rate=0.03,
    curve_decay=10,
    level_rate=0.3,
    statistics=True,
    most_levels=_MOST_LEVELS_BESIDE_STATISTICS,
)
"""Many fine curves and little else in the way: for tables with little noise."""

COUNTING = Design(
    "counting",
    (128, 128),
    learning_rate=0.1,
    dropout=0.15,
    decoupled_decay=0.03,
    batches=24,
    largest_batch=128,
    ramps=((4, 1.0),),
    statistics=True,
    most_levels=_MOST_LEVELS_BESIDE_STATISTICS,
)
"""Plain and regularised: it leans on the target statistics, and suits noisy tables."""

CAUTIOUS = Design(
    "cautious",
    (64, 64),
    "silu",
    learning_rate=0.25,
    dropout=0.25,
    decoupled_decay=0.1,
    batches=32,
    ramps=((4, 1.0),),
    curve_start=0.04,
    curve_rate=0.07,
    curve_decay=10,
    scale_rate=4,
    level_rate=0.3,
    level_decay=4,
)
"""Little more than a line, for a few noisy rows."""

WIDE = Design(
    "wide",
    (256, 256, 128),
    learning_rate=0.2,
    dropout=0.15,
    decoupled_decay=0.02,
    ramps=((8, 1.0), (32, 0.5)),
    curve_width=4,
    curve_start=0.3,
    scale_rate=6,
)
"""For many rows and long schedules."""

SELECTIVE = Design(
    "selective",
    (192, 128),
    learning_rate=0.33,
    dropout=0.05,
    decoupled_decay=0.058,
    label_smoothing=0.01,
    ramps=((16, 1.0), (64, 0.5)),
    curve_width=4,
    curve_start=0.02,
    curve_rate=0.033,
    curve_decay=3,
    scale_rate=12,
    level_rate=0.3,
    level_decay=4,
    statistics=True,
    most_levels=_MOST_LEVELS_BESIDE_STATISTICS,
)
"""Quickly learned scales pick out the few columns that matter."""

QUICK = Design(
    "quick",
    (96, 96),
    learning_rate=0.2,
    dropout=0.03,
    decoupled_decay=0.04,
    label_smoothing=0.01,
    ramps=((8, 1.0), (32, 0.5)),
    curve_start=0.24,
    curve_decay=10,
    level_rate=0.3,
    level_decay=4,
    statistics=True,
    most_levels=_MOST_LEVELS_BESIDE_STATISTICS,
)
QUICK_SMOOTH = dataclasses.replace(SMOOTH, name="quick and smooth", hidden=(64, 64, 64), learning_rate=0.24)

LINE = Design("line", (), statistics=True, is_line=True)

IMAGE = Design(
    "image",
    (256, 128),
    epochs=20,
    learning_rate=0.04,
    dropout=0.15,
    decoupled_decay=0.02,
    label_smoothing=0.05,
    batches=24,
    largest_batch=128,
    value_rate=1.0,
)
