"""The tests that source files declare, read without running them."""
