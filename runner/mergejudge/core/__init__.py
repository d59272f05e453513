"""The configuration, errors, masking and small helpers that every package uses."""
