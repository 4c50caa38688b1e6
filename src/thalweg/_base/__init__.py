"""Checks of arguments, safe writing and optional imports: what every other part may use."""
