"""scikit-learn estimators that learn their own hyperparameters. Their engine is `inference.propagation`."""
