from .estimator import Surrogate as Surrogate
