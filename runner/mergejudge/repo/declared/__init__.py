"""Finds the tests that source files declare, without running them."""
