"""Noise, products and loops for NumPy and torch. No loss or scheme is written here."""
