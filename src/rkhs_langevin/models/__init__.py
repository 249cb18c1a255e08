"""Losses, and the models and problems built from them."""
