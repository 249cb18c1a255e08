"""scikit-learn estimators that learn their own hyperparameters."""
