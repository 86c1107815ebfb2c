"""Read the exports of field tools, and present each as the same common table.

Each module lists the formats that it reads in `PARTS`, so a new format needs no other edit.
"""
