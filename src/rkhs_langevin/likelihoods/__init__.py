"""The papers' losses, and the likelihoods among them."""
