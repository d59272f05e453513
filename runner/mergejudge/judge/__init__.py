"""Grading: computed matchers, and a model's votes on the rest."""
