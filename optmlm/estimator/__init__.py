"""What the estimators share: a scikit-learn face on frozen data, and its migrations."""
