"""Head against base: whether the bar moved."""
