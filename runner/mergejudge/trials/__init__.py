"""Runs a case as often as its result needs: scheduling, caching, sampling and retries."""
