"""A surrogate as linear rows and binaries."""
