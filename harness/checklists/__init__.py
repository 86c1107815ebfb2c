"""Resolve synonyms against a taxonomic checklist."""
