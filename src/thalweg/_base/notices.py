"""Telling a user that their data may not be what they think."""

import os
import sys
import warnings
from collections.abc import Iterable

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class DataWarning(UserWarning):
    """The data is probably not what you think. The message names the column.

    Predicting warns of a column that is far outside its training range, newly empty or wholly unseen.
    Training warns of a fill value in the target, and of a column that alone gives the target.

    Examples
    --------
    >>> import warnings
    >>> from thalweg import DataWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", DataWarning)  # Refuse such data in this block.
    """


def warn_of_data(messages: Iterable[str]) -> None:
    """Warn at the line of the user's own code."""
    for message in messages:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, DataWarning, stacklevel=level)
