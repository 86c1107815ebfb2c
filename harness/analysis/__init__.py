"""Questions about several runs: do they differ, which factor matters, and what drifted."""
