"""An ensemble of trees, exactly."""

from optmlm.embedding.encodings.trees.encoding import TreeEncoding

__all__ = ["TreeEncoding"]
