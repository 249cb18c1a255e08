"""The NumPy backend, and all that is compiled to SIMD code for it. No loss or scheme is written here."""

from rkhs_langevin.backends.cpu import primitives as primitives  # tells the compiler what formulas may call
