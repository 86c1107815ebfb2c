"""Check a data set before anything is paid for."""
