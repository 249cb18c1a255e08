"""Kernels and their eigenpairs: in closed form from `bases`, or by Nyström's method from `landmarks`."""
