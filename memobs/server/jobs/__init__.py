"""One module per kind of job. Each has ``jobs(config) -> list[Job]``, which reads its own section."""
