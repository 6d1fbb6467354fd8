"""What the recorded numbers mean: curves, checks and findings."""
