"""Moved."""

from thalweg.tables._distinct import Distinct

__all__ = ["Distinct"]
