"""The offsets, the noise and the size of the regions, learned from the ranges."""
