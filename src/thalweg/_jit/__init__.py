"""From annotated Python to machine code, and the cache of that code."""
