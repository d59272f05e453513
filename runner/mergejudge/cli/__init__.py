"""The commands. This is the only package that reads the environment and opens clients."""
