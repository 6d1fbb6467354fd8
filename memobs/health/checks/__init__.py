"""The checks, by subject. Each is a function from a scene and its limits to a verdict."""
