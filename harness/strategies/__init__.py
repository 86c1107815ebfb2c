"""Ways of asking. Each takes a Question and returns a Strategy."""
