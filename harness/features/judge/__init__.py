"""Have models grade explanations, and check their grades against people's."""
