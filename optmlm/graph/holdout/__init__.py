"""What the given labels say when held out: which method to use, and how far to trust it."""
