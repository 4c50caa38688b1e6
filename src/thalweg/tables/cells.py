"""Moved."""

from thalweg.tables._cells import loose_key, means_missing

__all__ = ["loose_key", "means_missing"]
