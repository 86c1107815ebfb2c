"""A user's own photographs, with a table of labels or in a folder per class."""
