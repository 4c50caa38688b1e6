"""Moved."""

from typing import Any

from thalweg.tables._columns.category import UNSEEN

__all__ = ["UNSEEN", "Column"]

Column = Any
