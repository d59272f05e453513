"""The repository's own tests, and the set-up that script checks share with them."""
