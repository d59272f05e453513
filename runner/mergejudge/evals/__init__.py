"""Skill evals: tasks that an agent does with a skill, and queries that should or should not load it."""
