import numpy as np
import pytest

from thalweg.tables.table import as_table
from thalweg.tables.target import guess_task, match_labels, read_labels, read_values


def test_values(column):
    assert read_values(column(["$1.5", "$2"]), " A").tolist() == [1.5, 2]


def test_labels_stay_as_written(column):
    assert read_labels(column(["None", "NA", "007", " cat"]), "a").tolist() == ["None", "NA", "007", "cat"]
    assert read_labels(column(["1.0", "1", "2"]), "a").tolist() == ["1", "1", "2"]
    assert read_labels(as_table([[3], [4]]), "x0").tolist() == [3, 4]


@pytest.mark.parametrize(
    ("reader", "cells", "problem"),
    [
        (read_values, ["1", ""], "an empty cell is a missing target"),
        (read_values, ["1", "many"], "'many' is not a number"),
        (read_labels, ["cat", ""], "an empty cell is a missing target"),
        (read_labels, ["1", "NA"], "'NA' is a missing target"),
        (guess_task, ["1.5", "about 2", "2.5"], "'about 2' is not a number"),
    ],
)
def test_a_bad_target_is_located(column, reader, cells, problem):
    with pytest.raises(ValueError, match=f"line 3, column 'a': {problem}"):
        reader(column(cells), "a")


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        (["1.0", "0"], np.array([0, 1]), [1, 0]),
        ([2.0, 1.0], ["1", "2"], [1, 0]),
        (["TRUE", "false"], np.array([False, True]), [1, 0]),
        ([1, 0], ["FALSE", "TRUE"], [1, 0]),
        (["7", "007"] * 50, ["007", "7"], [1, 0] * 50),
    ],
)
def test_labels_match_across_spellings(labels, classes, expected):
    assert match_labels(labels, classes).tolist() == expected


def test_an_unknown_label_is_named(column):
    table = column(["cat", "cow"])
    with pytest.raises(ValueError, match="line 3: the label 'cow' is not one of the classes 'cat', 'dog'"):
        match_labels(read_labels(table, "a"), ["cat", "dog"], locate=table.locate)


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["cat", "dog"], "classes"),
        (["true", "false"], "classes"),
        (["1.0", "2.0", "5.0"] * 3, "classes"),
        (["007", "012", "013"], "classes"),
        (list(range(15)) * 3, "classes"),
        ([120, 340, 560, 780], "values"),
        ([0.5, 1.5] * 9, "values"),
        (list(range(50)) * 3, "values"),
    ],
)
def test_task(column, cells, task):
    assert guess_task(column(cells), "a") == task
