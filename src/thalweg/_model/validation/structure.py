"""What makes rows depend on each other: an order in time, groups, and copies."""

import re

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.encoding.inputs import TableInputs, take_encoded
from thalweg.tables.schema import Encoded, Schema

_TIME_WORDS = re.compile(
    r"(date|datetime|time|timestamp|ts|t|year|yr|quarter|month|week|day|hour|minute|second|period|step|epoch)s?"
)
_LEAST_ROWS_IN_TIME, _LEAST_TIMES = 50, 5
_LEAST_ORDER = 0.95  # The rank correlation of time with the rows' positions.
_LEAST_GROUPS, _MOST_ROWS_A_GROUP = 20, 200
_LEAST_SHARE_KNOWN_BY_GROUP = 0.4
_LEAST_DISTINCT_ROWS = 20
_NEARLY_ALL = 0.9
_CHANCE_DISAGREEMENT = 0.05  # Close values share a fingerprint.


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def time_numbers(schema: Schema) -> dict[str, int]:
    """For each column of numbers or dates, which of the encoded numbers rises with it."""
    return {name: index for index, name in reversed(list(enumerate(schema.number_sources)))}


def find_time(schema: Schema, encoded: Encoded) -> str | None:
    """The date, or the number that is plainly a time, in whose order the rows stand."""
    if len(encoded.numbers) < _LEAST_ROWS_IN_TIME:
        return None
    ordered, numbers = {}, time_numbers(schema)
    for column in schema.columns:
        is_date = column.kind == "date"
        if column.name in numbers and (is_date or any(map(_TIME_WORDS.fullmatch, _words(column.name)))):
            times = encoded.numbers[:, numbers[column.name]]
            times = times[~np.isnan(times)]
            distinct, ranks, counts = np.unique(times, return_inverse=True, return_counts=True)
            if len(distinct) >= _LEAST_TIMES and len(times) > len(encoded.numbers) / 2:
                middle_ranks = (np.cumsum(counts) - counts / 2)[ranks]
                if abs(np.corrcoef(middle_ranks, np.arange(len(times)))[0, 1]) > _LEAST_ORDER:
                    ordered[column.name] = (is_date, len(distinct))
    return max(ordered, key=ordered.__getitem__, default=None)


def find_group(inputs: TableInputs, encoded: Encoded, signal: Array) -> int | None:
    """The category with many small levels that alone tells most about its rows' targets, if one does."""
    known = {}
    for category in inputs.features.embedded.tolist():
        codes = encoded.codes[:, category]
        sizes = np.bincount(codes)
        sizes[0] = 0
        groups = np.count_nonzero(sizes > 1)
        if groups >= _LEAST_GROUPS and len(codes) / 2 <= sizes.sum() <= groups * _MOST_ROWS_A_GROUP:
            known[category] = _share_known_by_group(codes[sizes[codes] > 1], signal[sizes[codes] > 1])
    best = max(known, key=known.__getitem__, default=None)
    return best if best is not None and known[best] > _LEAST_SHARE_KNOWN_BY_GROUP else None


def _share_known_by_group(groups: Array, signal: Array) -> float:
    """The intraclass correlation: how much less targets vary within groups than among all rows."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    within = sum(
        np.square(column - (np.bincount(groups, column) / sizes)[groups]).sum() for column in signal.T
    )
    return float(1 - within / (len(groups) - len(sizes)) / (signal.var(axis=0).sum() or np.inf))


def stands_in_runs(codes: Array) -> bool:
    """Whether each level's rows stand together, as in a file that grows by whole groups."""
    repeated = codes[(np.bincount(codes)[codes] > 1) & (codes > 0)]
    return bool(np.count_nonzero(np.diff(repeated)) < 1.5 * len(np.unique(repeated)))


def has_copies(inputs: TableInputs, encoded: Encoded, target: Array, rng: np.random.Generator) -> bool:
    """Whether rows repeat, target and all, more than their columns' few values would make them by chance."""
    _, first, row = np.unique(inputs.fingerprints(encoded), return_index=True, return_inverse=True)
    repeats = len(row) - len(first)
    if not repeats or len(first) < _LEAST_DISTINCT_ROWS:
        return False
    disagreeing = np.count_nonzero(np.any(np.nan_to_num(target) != np.nan_to_num(target[first[row]]), axis=1))
    if encoded.bags.size:  # Rows with a text do not repeat by chance.
        encoded = take_encoded(encoded, np.flatnonzero(~encoded.bags.astype(bool).any(axis=1)))
    elif disagreeing <= repeats * _CHANCE_DISAGREEMENT and _one_number_tells_rows_apart(
        encoded.numbers[first]
    ):
        return True  # Shuffling one column would prove nothing.
    shuffled = encoded._replace(
        numbers=rng.permuted(encoded.numbers, axis=0), codes=rng.permuted(encoded.codes, axis=0)
    )
    by_chance = len(encoded.numbers) - len(np.unique(inputs.fingerprints(shuffled)))
    return bool(max(by_chance, int(disagreeing)) <= repeats / 2)


def _one_number_tells_rows_apart(numbers: Array) -> bool:
    return any(len(np.unique(column)) > _NEARLY_ALL * len(column) for column in numbers.T)
