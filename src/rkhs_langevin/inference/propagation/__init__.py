"""Expectation propagation, and the search for hyperparameters that it serves."""
