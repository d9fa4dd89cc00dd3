"""IPOPT, in this process or as an executable."""
