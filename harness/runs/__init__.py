"""The run folder: the only link between collecting replies and scoring them."""
