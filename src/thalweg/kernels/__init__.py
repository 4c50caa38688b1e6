"""Vectors, products and the route from Python source to machine code. Nothing here knows networks."""
