"""From encoded columns to the values that networks read."""
