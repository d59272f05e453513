"""Finds a repository's skills and eval files, and decides which of their files an agent may see."""
