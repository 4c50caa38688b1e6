"""`MLPClassifier` and `MLPRegressor`, which stand in for scikit-learn's classes of the same names."""

from thalweg.neural_network.classifier import MLPClassifier
from thalweg.neural_network.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
