"""A user's objective: the double-well (Allen–Cahn) energy of a path, L = ∫ depth·(1 − f²)²/4 dz.

With the Brownian bridge as the spectrum, the regulariser is (λ/2) ∫ f′² dz.
"""

import numpy as np

import rkhs_langevin as rl

DEPTH = 2.0


def _basis(spectrum):
    points = 2 * spectrum.n_modes + 1  # enough for the midpoint rule to integrate f⁴ exactly
    return spectrum.features((np.arange(points) + 0.5) / points)


def energy(spectrum):
    """With NumPy: the value and gradient, for all chains at once."""
    basis = _basis(spectrum)

    def value_and_grad(x):
        path = x @ basis.T
        slack = 1 - path**2
        return DEPTH / 4 * (slack**2).mean(1), -DEPTH / len(basis) * (slack * path) @ basis

    return rl.Objective(value_and_grad)


def energy_by_autograd(spectrum):
    """With torch: the value alone."""
    import torch

    basis = torch.tensor(_basis(spectrum))
    return rl.TorchObjective(lambda x: DEPTH / 4 * ((1 - (x @ basis.T.to(x.dtype)) ** 2) ** 2).mean(1))
