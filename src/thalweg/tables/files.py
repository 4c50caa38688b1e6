"""Moved."""

from thalweg.tables._formats.files import STANDARD_INPUT, source_name

__all__ = ["STANDARD_INPUT", "source_name"]
