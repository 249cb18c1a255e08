"""Kernels and their eigenpairs."""
