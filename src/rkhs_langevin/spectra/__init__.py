"""Kernels and their eigenpairs: in closed form from `bases`, or for any kernel from `nystrom`."""
