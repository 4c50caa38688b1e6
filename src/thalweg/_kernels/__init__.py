"""Vectors, matrix products and elementary functions. Nothing here knows networks."""
