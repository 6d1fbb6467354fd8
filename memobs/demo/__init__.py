"""A small memory, six simulated weeks of its life, and what memobs makes of them."""
