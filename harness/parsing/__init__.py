"""Turn replies into Answers. Text that cannot be read is invalid: never Unknown, never a guess."""
