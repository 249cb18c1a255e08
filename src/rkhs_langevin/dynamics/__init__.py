"""Gradients, schemes, tuning, and the loops that run chains."""
