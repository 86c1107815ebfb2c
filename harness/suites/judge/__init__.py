"""A judge: a task whose data is another run, and whose answers are grades."""
