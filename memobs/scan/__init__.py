"""Finding what is wrong in a store: what repeats or contradicts what, and what holds no fact."""
