"""From what the user asked for to stored replies: experiment, load, plan and dispatch."""
