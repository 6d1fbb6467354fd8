"""Pruned events, as Parquet files by day, and DuckDB over them."""
