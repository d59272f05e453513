"""Sandboxes, in which code under test runs apart from the runner and its secrets."""
