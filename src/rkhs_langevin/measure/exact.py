"""Exact laws under the squared loss: π, and the stationary law of any linear scheme."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from rkhs_langevin.inference.langevin.schemes import StepFunction, report_of
from rkhs_langevin.likelihoods.losses import Squared
from rkhs_langevin.measure.laws import MAX_DENSE_MODES, GaussianLaw
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.problem import Problem

MAX_FACTORISED_MODES = 4 * MAX_DENSE_MODES  # π takes one Cholesky factor, which is cheaper than the other dense work
NEGLIGIBLE_CARRY = 1e-12  # the terms that remain go as its square, which is under rounding
# SGLD's covariance is a fixed point, since the batches' error depends on it.
FIXED_POINT_ROUNDS = 200  # ends the search if the step is too long for there to be one
FIXED_POINT_TOLERANCE = 1e-9  # relative, in each variance: far under any Monte Carlo error


class QuadraticForm(NamedTuple):
    """H and b, with ∇L(x) = Hx − b."""

    hessian: np.ndarray
    b: np.ndarray


class _LinearStep(NamedTuple):
    """The next x is x @ carry + noise @ from_noise + error @ from_error, where the gradient used is Hx + error."""

    carry: np.ndarray
    from_noise: np.ndarray
    from_error: np.ndarray


def has_closed_form(problem: Problem) -> bool:
    """Whether π is a proper Gaussian, of a size that we can factorise."""
    model = problem.model
    if not isinstance(model, LinearModel) or type(model.loss) is not Squared:
        return False
    if problem.n_modes > MAX_FACTORISED_MODES:
        return False
    if problem.precision.min() > 0:
        return True
    return bool(np.linalg.matrix_rank(quadratic_form(problem).hessian) == problem.n_modes)


def quadratic_form(problem: Problem) -> QuadraticForm:
    """Read off the gradient at zero and at each unit vector."""
    at_zero = problem.model.grad(np.zeros((1, problem.n_modes)))
    hessian = problem.model.grad(np.eye(problem.n_modes)) - at_zero
    return QuadraticForm(hessian=(hessian + hessian.T) / 2, b=-at_zero[0])


def gibbs_law(problem: Problem, beta: float) -> GaussianLaw:
    """π, with mean (H + D)⁻¹b and covariance (H + D)⁻¹/β."""
    hessian, b = quadratic_form(problem)
    factor = linalg.cho_factor(hessian + np.diag(problem.precision))
    return GaussianLaw(mean=linalg.cho_solve(factor, b), covariance=linalg.cho_solve(factor, np.eye(len(b))) / beta)


def expected_loss(problem: Problem, law: GaussianLaw) -> float:
    """E[L] = L(mean) + ½ trace(H × covariance)."""
    return float(problem.loss(law.mean) + (quadratic_form(problem).hessian * law.covariance).sum() / 2)


def scheme_law(
    problem: Problem, beta: float, scheme: StepFunction, eta: float, batch_size: int | None = None
) -> GaussianLaw | None:
    """The stationary mean and covariance of the reported draws; None if the step is not linear and stable.

    Under SGLD these two moments are exact, though the law is not Gaussian.
    """
    hessian, b = quadratic_form(problem)
    d = problem.precision
    step = _linear_step(scheme, hessian, eta, d)
    if step is None or np.abs(linalg.eigvals(step.carry)).max() >= 1:
        return None
    mean = linalg.solve((np.eye(len(b)) - step.carry).T, -b @ step.from_error)
    noise_variance = 2 * eta / beta
    injected = noise_variance * step.from_noise.T @ step.from_noise
    covariance = _stationary_covariance(step.carry, injected)
    if batch_size:
        for _ in range(FIXED_POINT_ROUNDS):
            previous = covariance
            errors = _batch_covariance(problem, hessian, GaussianLaw(mean, previous), batch_size)
            covariance = _stationary_covariance(step.carry, injected + step.from_error.T @ errors @ step.from_error)
            if np.allclose(np.diag(covariance), np.diag(previous), rtol=FIXED_POINT_TOLERANCE, atol=0):
                break
    reported_noise = report_of(scheme)(np.zeros_like(d), np.ones_like(d), eta, d)
    return GaussianLaw(mean, covariance + noise_variance * np.diag(reported_noise**2))


def batch_factor(rows: int, batch_size: int) -> float:
    """(n − B)/(B(n − 1)): a batch's variance, as a share of one row's."""
    return (rows - batch_size) / (batch_size * max(rows - 1, 1))


def _linear_step(scheme: StepFunction, hessian: np.ndarray, eta: float, d: np.ndarray) -> _LinearStep | None:
    """Read off the scheme itself, so that a user's scheme has its law too. None if the scheme is not linear."""

    def advance(x: np.ndarray, noise: np.ndarray, error: np.ndarray) -> np.ndarray:
        return scheme(x, lambda point: point @ hessian + error, noise, eta, d)

    one = np.eye(len(d))
    zero = np.zeros_like(one)
    step = _LinearStep(
        carry=advance(x=one, noise=zero, error=zero),
        from_noise=advance(x=zero, noise=one, error=zero),
        from_error=advance(x=zero, noise=zero, error=one),
    )
    x, noise, error = np.random.default_rng(0).standard_normal((3, 1, len(d)))
    is_linear = np.allclose(
        advance(x, noise, error), x @ step.carry + noise @ step.from_noise + error @ step.from_error
    )
    return step if is_linear else None


def _stationary_covariance(carry: np.ndarray, injected: np.ndarray) -> np.ndarray:
    """Σₖ (Aᵏ)ᵀ Q Aᵏ by doubling, which keeps the tiny variances of high modes to full relative precision."""
    covariance = injected
    while np.abs(carry).max() > NEGLIGIBLE_CARRY:
        covariance = covariance + carry.T @ covariance @ carry
        carry = carry @ carry
    return covariance


def _batch_covariance(problem: Problem, hessian: np.ndarray, law: GaussianLaw, batch_size: int) -> np.ndarray:
    """The covariance of a batch's gradient error, averaged over x from `law`."""
    model = problem.model
    assert isinstance(model, LinearModel)
    features = model.features
    residuals = model.predict(law.mean[None])[0] - model.y
    mean_square_residuals = residuals**2 + np.vecdot(features @ law.covariance, features)
    row_second_moment = features.T * (model.weights**2 * mean_square_residuals / model.n_rows) @ features
    gradient = model.grad(law.mean[None])
    row_covariance = row_second_moment - gradient.T @ gradient - hessian @ law.covariance @ hessian
    return batch_factor(model.n_rows, batch_size) * row_covariance
