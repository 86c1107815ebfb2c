"""Ask models about a task, and score their replies."""
