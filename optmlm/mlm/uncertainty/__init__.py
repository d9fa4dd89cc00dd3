"""How far outcomes fall from predictions, learned from training rows that were left out."""
