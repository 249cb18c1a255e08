"""The estimators' engine: the search for hyperparameters, and expectation propagation. Start at `fit.fit_latent`."""
