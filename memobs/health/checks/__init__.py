"""The checks, by subject. Each is a function from a context and its limits to a verdict."""
