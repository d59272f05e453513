"""The files that a repository starts with."""
