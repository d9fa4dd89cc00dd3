"""What the given labels say when they are held out: which method to use, and how far to trust it."""
