"""Read and write files: text, tables and Parquet. Nothing here knows what they are about."""
