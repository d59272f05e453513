"""Suites: your own application, run on a dataset, and scored against the base branch."""
