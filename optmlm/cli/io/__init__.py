"""Tables and graphs in, and tables out."""
