"""Python runs this first in each process whose environment has `servers.QUICK_START`."""

import gc

# Imports make millions of objects that never die, and each full collection walks them all.
gc.set_threshold(1_000_000, 20, 100)
