"""The functions behind the commands. `harness` exports the public ones."""
