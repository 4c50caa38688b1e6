"""Moved."""

from thalweg.tables._columns.number import read_complete

__all__ = ["read_complete"]
