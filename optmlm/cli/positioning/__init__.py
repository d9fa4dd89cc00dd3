"""The tables that `optmlm locate` reads."""
