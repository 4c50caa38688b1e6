"""Moved."""

from thalweg.tables._frames import series_from_numpy

__all__ = ["series_from_numpy"]
