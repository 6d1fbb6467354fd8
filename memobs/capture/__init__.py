"""What runs on the caller's thread: take a snapshot, append it, and get out of the way."""
