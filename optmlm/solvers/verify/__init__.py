"""Where a status is earned: no solver is taken at its word."""
