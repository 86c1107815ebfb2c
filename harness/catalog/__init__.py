"""Find task manifests and prompt files, and put the parts that they name together."""
