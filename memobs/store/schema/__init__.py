"""The tables, their migrations, and the types that stand for their rows."""
