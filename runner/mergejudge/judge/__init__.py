"""Grades assertions: matchers are computed, and one or more judge models vote on the rest."""
