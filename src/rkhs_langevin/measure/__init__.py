"""Exact laws, estimates with their errors, and distances."""
