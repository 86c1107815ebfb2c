"""The files of a run folder, and bundles of them."""
