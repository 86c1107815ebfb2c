"""Show, prune, export and import the cache."""
