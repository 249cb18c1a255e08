"""How a target depends on a latent value that is known only up to a Gaussian.

These classes hold what the estimators learn, and its ranges and priors. The densities are in `likelihoods.losses`.
"""
