"""What the commands share: flags, progress and printing."""
