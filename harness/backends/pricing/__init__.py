"""What is known of a model before any request: its limits, token counts and prices."""
