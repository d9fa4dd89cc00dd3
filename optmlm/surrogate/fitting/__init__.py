"""Fitting the pieces to the followed model: first around its data, and then around an answer."""
