"""Reading and writing the files that users keep: text, JSON, YAML, tables and workbooks."""
