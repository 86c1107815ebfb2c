"""Find confidence thresholds, and name photos that have no labels."""
