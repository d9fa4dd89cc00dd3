"""Helpers that know nothing of any method."""
