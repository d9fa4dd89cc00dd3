"""From points to a graph of their nearest neighbours."""
