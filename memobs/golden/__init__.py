"""Golden sets: queries with the memories that they should recall, scored and gated."""
