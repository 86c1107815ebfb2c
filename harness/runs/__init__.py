"""Open a stored run, score it, and describe the result."""
