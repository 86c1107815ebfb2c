"""Resolve synonyms against a taxonomic checklist."""

from .index import Checklist
from .resolver import Excerpt, Resolver
