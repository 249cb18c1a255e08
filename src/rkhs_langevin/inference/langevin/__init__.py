"""The papers' algorithms: gradients, schemes, the step size and the loops."""
