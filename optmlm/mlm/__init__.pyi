from .classifier import MLMClassifier as MLMClassifier
from .regressor import MLMRegressor as MLMRegressor
