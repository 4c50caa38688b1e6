"""Training on files that do not fit in memory."""

from thalweg.tables.chunks import read_chunks

__all__ = ["read_chunks"]
