"""Where code under test runs."""
