"""Synthetic data, and tables as people save them."""
