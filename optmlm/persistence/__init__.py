"""Model files."""

from optmlm.persistence.model_file import FORMAT_VERSION, load, save

__all__ = ["FORMAT_VERSION", "load", "save"]
