"""What the verbs do with a graph: read it, spread its labels, and report."""
