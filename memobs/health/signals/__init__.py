"""What the checks share: the counts that they read, and the tests that they apply to a share."""
