"""Calls to language models: the providers' APIs, retries, rate limits, prices and the budget."""
