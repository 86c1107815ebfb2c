"""What is known of a model before it is asked: its limits, tokens and prices."""
