"""Holding rows out, scoring on them, and what would make a score false."""
