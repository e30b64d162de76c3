"""Training runs: the loop that every task shares, its data, its checkpoints and its chart."""
