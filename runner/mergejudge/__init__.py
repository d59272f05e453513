"""A merge gate for work that only a reader can judge."""
