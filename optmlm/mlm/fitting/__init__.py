"""From training rows to a distance map."""
