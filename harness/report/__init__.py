"""Present stored runs: one HTML page that works offline, and tables for papers."""
