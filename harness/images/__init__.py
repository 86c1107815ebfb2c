"""Photographs: find them, fetch them, and prepare them for a model."""
