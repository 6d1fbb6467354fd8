"""Reading users' JSON, YAML, CSV and Excel files."""
