"""What a block says of its answer, for one row or for a table."""
