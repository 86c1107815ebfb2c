"""BioInteract: who does what to whom, as yes/no questions and as retrieval."""
