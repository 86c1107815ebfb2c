"""Read what field tools export, each as one common table.

Each module lists in `PARTS` the formats that it reads, so a new format is named nowhere else.
"""
