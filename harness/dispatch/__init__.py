"""Get replies: from the cache where possible, else from the backend, within retries and budget."""
