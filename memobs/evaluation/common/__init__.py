"""What golden sets and task evaluations share."""
