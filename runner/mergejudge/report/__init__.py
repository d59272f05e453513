"""Reports on a run: the pull request comment, annotations, terminal output, HTML and JUnit."""
