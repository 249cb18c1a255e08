"""The names that `scheme` takes. A config is checked against them, so this file imports no sampler."""

from rkhs_langevin.inference.langevin.schemes import SCHEMES

ADAPTIVE_SCHEMES = ("hmc", "preconditioned")  # they tune themselves, and can run to targets
SCHEME_NAMES = (*SCHEMES, *ADAPTIVE_SCHEMES)
