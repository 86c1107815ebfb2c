"""Ways of asking. Each Strategy turns a Question into the Dialogue that is held for a sample."""
