"""Compare stored runs: paired differences, leaderboards, error analysis and rankings."""
