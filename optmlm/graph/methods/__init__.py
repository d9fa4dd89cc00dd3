"""The ways to spread labels. Each takes a LabelledGraph and returns a Solution."""
