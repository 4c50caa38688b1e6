"""Moved."""

from thalweg.tables._cells import BOOLEANS, level_key, loose_key

__all__ = ["BOOLEANS", "level_key", "loose_key"]
