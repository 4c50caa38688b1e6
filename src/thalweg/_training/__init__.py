"""One network's fit in plain Python: epochs, validation, stopping and its history."""
