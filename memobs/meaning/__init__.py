"""Comparing entries by meaning: what repeats or contradicts what, and what holds no fact."""
