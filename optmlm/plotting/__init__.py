"""Plots. Each takes an optional Matplotlib `ax`, and returns the one that it drew on."""
