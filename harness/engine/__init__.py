"""Carry out a run: prepare it, plan it, ask, and score. The public functions are built on this."""
