"""A model of few open inputs as a table of cells, with each row's known inputs folded in."""
