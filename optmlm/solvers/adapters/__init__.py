"""One adapter for each outside solver."""
