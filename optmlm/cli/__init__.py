"""The command line. Verbs import what they need when they run, so that --help is quick."""

from optmlm.cli.app import app, run

__all__ = ["app", "run"]
