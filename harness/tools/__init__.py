"""What a model may call while it answers: a zoom, a checklist, or a user's own function."""
