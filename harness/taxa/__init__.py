"""Scientific names. Labels and replies are read by the same rules, so that they can be compared."""
