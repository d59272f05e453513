"""Outcome checks: statements about the repository that a judge or a script decides."""
