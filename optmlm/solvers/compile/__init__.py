"""From a Pyomo model to rows and columns."""
