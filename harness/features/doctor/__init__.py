"""Try a backend's features."""
