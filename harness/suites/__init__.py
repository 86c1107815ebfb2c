"""The benchmarks, a user's own data and the judge.

Each module lists in `PARTS` the loaders, metrics, submission files and published figures that it
adds. The catalog finds them there, so a new benchmark needs no other edit.
"""
