"""What can be told from an entry's words, with no model."""
