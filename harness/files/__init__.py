"""Read and write files: text, tables and Parquet. Nothing here knows what they are about."""

from .folders import portable_name, visible_files
from .parquet import parquet_columns, parquet_files, parquet_rows, read_parquet, write_parquet
from .tables import (
    TABLE_SUFFIXES,
    Row,
    as_boolean,
    find_table,
    header_of,
    read_table,
    unique_rows,
    yes_or_no,
)
from .text import read_bytes, read_lines, read_text, read_toml
from .writing import cannot_write, draft_of, save_output, write_json, write_whole
