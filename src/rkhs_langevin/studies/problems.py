"""The problems that the studies sample, and what is known of them."""

import numpy as np

from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.inference.minimize import minimize
from rkhs_langevin.likelihoods import losses
from rkhs_langevin.models.diagonal import DiagonalModel
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.spectra.bases import PowerLaw

# One that has exact laws, and one that is not convex and has a bounded gradient.
STUDY_LOSSES = {"squared": losses.Squared(), "Welsch": losses.Welsch(1.0)}
STUDY_DECAY = 2  # p, as in Assumption 1
STUDY_GAMMA = 1.5  # above ½ + 1/p, so that Assumption 3 holds

WAVE_LEVEL = 0.5  # so that the constant mode has something to fit
WAVE_NOISE = 0.5  # so that the rows' gradients differ, even at the minimiser

WELL_INPUT = 0.3  # any at which the first modes do not vanish
WELL_TARGET = 1.5
WELL_SCALE = 0.75  # of the Welsch loss: small beside the targets' distance, so that each has a well of its own

# These problems have two minima at most, so a short search finds x̃.
SEARCH_CHAINS = 8
SEARCH_PATIENCE = 2


def sequence_problem(
    modes: int,
    loss: losses.Loss,
    *,
    decay: float = STUDY_DECAY,
    gamma: float = STUDY_GAMMA,
    lam: float = 1.0,
    first_target: float = 0.0,
) -> Problem:
    """L = Σₖ ℓ(μₖ^(γ/2) xₖ, yₖ) with μₖ = (k + 1)^(−p), where only y₀ may differ from zero."""
    eigenvalues = np.arange(1.0, modes + 1) ** -decay
    y = np.zeros(modes)
    y[0] = first_target
    return Problem(DiagonalModel(eigenvalues ** (gamma / 2), y, loss), eigenvalues, lam)


def kernel_problem(
    modes: int, loss: losses.Loss, *, rows: int = 32, gamma: float = STUDY_GAMMA, lam: float = 1.0
) -> Problem:
    """A kernel model on [0, 1], fitted to a noisy wave. The rows do not depend on `modes`."""
    rng = np.random.default_rng(0)
    z = (np.arange(rows) + rng.random(rows)) / rows
    y = WAVE_LEVEL + np.cos(np.pi * z) + WAVE_NOISE * rng.standard_normal(rows)
    if loss.target == "label":
        y = np.sign(y)
    spectrum = PowerLaw(STUDY_DECAY).spectrum(modes)
    return Problem(spectrum.model(z, y, loss, gamma), spectrum.eigenvalues, lam)


def double_well(modes: int, *, lam: float) -> Problem:
    """Two rows at one input with opposite targets, under the Welsch loss: wells at ±x̃, and a saddle at 0."""
    spectrum = PowerLaw(STUDY_DECAY).spectrum(modes)
    features = spectrum.features([WELL_INPUT, WELL_INPUT], gamma=STUDY_GAMMA)
    model = LinearModel(features, [-WELL_TARGET, WELL_TARGET], losses.Welsch(WELL_SCALE))
    return Problem(model, spectrum.eigenvalues, lam)


def minimiser(problem: Problem) -> np.ndarray:
    """x̃, the minimiser of F."""
    return minimize(problem, chains=SEARCH_CHAINS, patience=SEARCH_PATIENCE).x


def sequence_curvatures(problem: Problem) -> np.ndarray:
    """The diagonal Hessian of L, for a sequence problem under the squared loss."""
    assert isinstance(problem.model, DiagonalModel)
    return problem.model.gains**2


def gibbs_variances(problem: Problem, *, beta: float) -> np.ndarray:
    """Of each mode under π, for a sequence problem under the squared loss."""
    return 1 / (beta * (problem.precision + sequence_curvatures(problem)))


def stationary_variances(problem: Problem, *, beta: float, eta: float, scheme: str = "semi_implicit") -> np.ndarray:
    """As `gibbs_variances`, under a scheme's own law. Each mode is then an autoregression."""
    step = SCHEMES[scheme]
    d = problem.precision
    curvatures = sequence_curvatures(problem)

    def advance(x: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return step(x, lambda point: curvatures * point, noise, eta, d)

    one = np.ones_like(d)
    zero = np.zeros_like(d)
    carry = advance(x=one, noise=zero)
    from_noise = advance(x=zero, noise=one)
    reported_noise = step.report(zero, 1.0, eta, d)
    return 2 * eta / beta * (from_noise**2 / (1 - carry**2) + reported_noise**2)
