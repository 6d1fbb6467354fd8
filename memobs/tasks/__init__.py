"""Task-level evaluation: scenarios, judges, and readers of public benchmarks."""
