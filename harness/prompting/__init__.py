"""Prompts: Jinja templates that declare the factors by which their wording may vary."""
