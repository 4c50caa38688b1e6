"""Moved."""

from thalweg.tables._columns.date import DAY

__all__ = ["DAY"]
