"""The model file: its container, and the records in it."""
