"""The commands: the only place that reads the environment and opens clients."""
