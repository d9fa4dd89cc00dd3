"""The model that a surrogate follows: its fit, its errors, and how it is asked."""

from optmlm.surrogate.followed.model import Followed, FollowedClassifier

__all__ = ["Followed", "FollowedClassifier"]
