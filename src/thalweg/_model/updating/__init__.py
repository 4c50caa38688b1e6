"""Going on from a fitted model with new rows."""
