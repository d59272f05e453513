"""A repository's files: which ones count, private copies of them, and how two commits differ."""
