"""The run folder, and the verdict that follows from it."""
