"""Transduction on graphs by the Potts model."""
