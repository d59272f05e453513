"""The skills in a repository, and which of their files an agent may see."""
