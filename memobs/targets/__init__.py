"""Loading a user's memory system or search function by its name, and calling it within limits."""
