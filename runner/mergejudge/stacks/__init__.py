"""Reads a Compose file into the services of a stack."""
