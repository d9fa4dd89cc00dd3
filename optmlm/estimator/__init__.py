"""What the estimators share: a scikit-learn base class over frozen data, and its migrations."""
