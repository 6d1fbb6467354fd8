"""Getting events from the application to where they are stored, on a thread of their own."""
