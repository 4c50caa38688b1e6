"""A table's column encoding, networks and loss as one fitted thing, and the default recipe."""
