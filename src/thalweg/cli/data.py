"""The files that a command is given, as datasets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from thalweg._model.dataset import Data, Dataset, Roles
from thalweg.cli.terminal import say
from thalweg.tables.chunks import source_name
from thalweg.tables.read import read_rows
from thalweg.tables.table import Table, as_table, quoted


def read_dataset(path: str, roles: Roles, labels: str | None, *, is_validation: bool = False) -> Dataset:
    rows = read_rows(path, roles.reading)
    [dataset] = datasets_of([rows], path, roles.for_validation(rows) if is_validation else roles, labels)
    return dataset


def datasets_of(chunks: Iterable[Data], path: str, roles: Roles, labels: str | None) -> Iterator[Dataset]:
    """Rows with no answer are left out, with a notice at the end. With `labels`, there is one chunk."""
    notices: list[str] = []
    yield from roles.datasets(((rows, _labels_for(rows, path, roles, labels)) for rows in chunks), notices)
    for notice in dict.fromkeys(notices):
        say(notice)


def as_columns(data: Data, purpose: str) -> Table:
    if not isinstance(data, Table):
        raise ValueError(f"{purpose} needs a table with columns, but the data is images.")
    return data


def _labels_for(rows: Data, path: str, roles: Roles, labels: str | None) -> Table | None:
    """The table in the file `labels`, if there is one, once the options are found to name the target."""
    if not isinstance(rows, Table) and rows.ndim < 2:
        raise ValueError(f"{path} holds one number a row, as labels do. Give the images first.")
    answers = rows if labels is None else _read_label_file(labels)
    if not isinstance(answers, Table):
        raise ValueError(f"{path} holds images. Give the file of their labels with --labels.")
    if len(answers) != len(rows):
        raise ValueError(f"{path} has {len(rows):,} rows, but {labels} has {len(answers):,} labels.")
    if not roles.targets and (labels is None or (answers.has_names and len(answers.names) > 1)):
        raise ValueError(f"Name the column to predict with --target. There are {quoted(answers.names)}.")
    return None if labels is None else answers


def _read_label_file(path: str) -> Table:
    labels = read_rows(path)
    if isinstance(labels, Table):
        return labels
    if labels.ndim > 2:
        raise ValueError(f"{path} holds images of shape {labels.shape[1:]}, not labels.")
    table = as_table(labels[:, None] if labels.ndim == 1 else labels)
    names = ("label",) if len(table.names) == 1 else table.names
    return replace(table, names=names, lines=table.lines + 1, source=source_name(path))
