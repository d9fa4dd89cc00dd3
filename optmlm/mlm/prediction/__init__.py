"""From a fitted model and queries to answers."""
