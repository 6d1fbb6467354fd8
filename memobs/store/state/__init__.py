"""What the checks, jobs and evaluations keep for themselves."""
