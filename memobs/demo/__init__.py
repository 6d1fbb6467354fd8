"""``memobs demo``: a small memory system, and six weeks of simulated traffic."""
