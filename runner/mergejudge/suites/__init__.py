"""From a repository's files to cases."""
