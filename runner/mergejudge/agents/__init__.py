"""The agents that attempt a task."""
