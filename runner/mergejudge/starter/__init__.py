"""What `mergejudge init` writes into a repository."""
