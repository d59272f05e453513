"""What a run stores, and the verdict that follows from it. A run folder can be read with this package alone."""
