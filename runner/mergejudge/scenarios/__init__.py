"""Scenarios: steps that a model carries out against the running product."""
