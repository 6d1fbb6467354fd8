"""Pure functions on text: redacting, counting, comparing and displaying it."""
