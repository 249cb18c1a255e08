"""Bayesian inverse problems: data = forward(field) + Gaussian noise, with a Gaussian prior on the field."""

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.bayesian.field_prior import FieldPrior, PriorCovariance
from rkhs_langevin.bayesian.forward_maps import Adjoint, ForwardMap, Jacobian, with_adjoint
from rkhs_langevin.bayesian.misfit import Misfit, linear_misfit
from rkhs_langevin.bayesian.whitening import whitener_for
from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.gradient_check import check_gradient
from rkhs_langevin.models.problem import Problem, Variable
from rkhs_langevin.spectra.spectrum import as_inputs
from rkhs_langevin.validation import finite_array

TRIAL_DISTANCES = np.geomspace(0.01, 1, 20)  # from the prior mean, in sd, at which a first solve is tried
CHECKED_GROUPS = 4  # of modes, in the check of a gradient; each costs a few solves


class InverseProblem(Problem):
    """The posterior of a field with a Gaussian prior, given data = forward(field) + Gaussian noise.

    `rl.sample` needs no β for it, and its posterior also holds the draws of the field.

    ```python
    import numpy as np
    import rkhs_langevin as rl

    grid = np.linspace(0, 1, 50)
    blur = np.exp(-(((grid[::5, None] - grid) / 0.1) ** 2)) / 9

    problem = rl.InverseProblem(
        forward=lambda field: blur @ np.exp(field),
        data=blur @ np.exp(np.sin(6 * grid)),
        noise_covariance=0.05**2,
        prior_mean=0.0,
        prior_covariance=rl.kernels.Matern(length_scale=0.3),
        grid=grid,
        jacobian=lambda field: blur * np.exp(field),
    )
    fields = rl.sample(problem)["posterior"]["field"]  # (chain, draw, point)
    ```

    Give `jacobian` or `adjoint` if you can. It is checked against finite differences. Without either, the sampler
    [fits Gaussians by finite differences](schemes.md#inverse-problems), and proposes from those.

    A solve that raises an exception, or is not finite, rejects its proposal. The run counts `solves` and
    `failed_solves`, and warns if failures cut off part of the posterior.

    Args:
        forward: A function from one field (points,) to its observations. A torch `nn.Module`, or a matrix
            (observations, points), needs no derivative.
        data: (observations,).
        noise_covariance: One variance, a vector of them (observations,), or a matrix (observations, observations).
        prior_mean: One number, or (points,).
        prior_covariance: A kernel or a `Spectrum`, with `grid`; a matrix (points, points); or a tuple of eigenvalues
            (modes,) and eigenvectors (points, modes).
        grid: Where the field's points lie: (points,) or (points, dimension).
        jacobian: From a field to the derivative J of `forward` there, (observations, points).
        adjoint: From a field and w (observations,) to Jᵀw, (points,). If both are given, this is used.
        n_modes: Truncates the prior to its largest modes; by default it keeps all.

    Raises:
        InputError: If a shape or a covariance cannot be used, every trial solve fails, or the gradient disagrees with
            finite differences.
    """

    def __init__(
        self,
        forward: ForwardMap | ArrayLike,
        data: ArrayLike,
        noise_covariance: ArrayLike,
        prior_mean: ArrayLike,
        prior_covariance: PriorCovariance,
        *,
        grid: ArrayLike | None = None,
        jacobian: Jacobian | None = None,
        adjoint: Adjoint | None = None,
        n_modes: int | None = None,
    ) -> None:
        self.grid = None if grid is None else as_inputs(grid)
        self.prior = FieldPrior.checked(prior_mean, prior_covariance, self.grid, n_modes)
        self.data = finite_array("data", data, (None,))
        self.whitener = whitener_for(noise_covariance, len(self.data))
        model: Model
        if callable(forward):
            model = Misfit(self.prior, *with_adjoint(forward, jacobian, adjoint), self.data, self.whitener)
        else:
            model = linear_misfit(self.prior, forward, self.data, self.whitener)
        # With λ = β = 1, F is minus the log posterior.
        super().__init__(model, self.prior.eigenvalues, lam=1.0)
        self.beta = 1.0
        if isinstance(model, Misfit):
            prior_sd = np.sqrt(self.eigenvalues)
            solved = _solvable_point(model, prior_sd)
            if jacobian or adjoint:
                check_gradient(model, solved, prior_sd, CHECKED_GROUPS)

    def field(self, x: np.ndarray) -> np.ndarray:
        """The fields that coefficients stand for, such as those of `rl.minimize`.

        Args:
            x: Coefficients, (..., modes).

        Returns:
            The field at each point, (..., points).
        """
        return self.prior.field(x)

    @override
    def derived(self, draws: np.ndarray) -> dict[str, Variable]:
        variables: dict[str, Variable] = {"field": (("chain", "draw", "point"), self.field(draws))}
        if self.grid is not None and self.grid.shape[1] == 1:
            variables["point"] = ("point", self.grid[:, 0])
        return variables


def _solvable_point(misfit: Misfit, prior_sd: np.ndarray) -> np.ndarray:
    """Coefficients near the prior mean at which all works. Finding them shows a wrong shape, or a bug, at once."""
    rng = np.random.default_rng(0)
    for distance in TRIAL_DISTANCES:
        x = distance * prior_sd * rng.standard_normal(len(prior_sd))
        value, gradient = misfit.value_and_grad(x[None])
        if np.isfinite(value + gradient.sum()):
            return x
    raise InputError(f"every trial solve within the prior failed: {misfit.solves.last_failure}")
