"""Exact laws under the squared loss: π, and the stationary law of any linear scheme."""

import numpy as np
from scipy import linalg

from rkhs_langevin.inference.langevin.schemes import StepFunction, report_of
from rkhs_langevin.likelihoods.losses import Squared
from rkhs_langevin.measure.laws import MAX_DENSE_MODES, Gaussian
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.problem import Problem


def has_closed_form(problem: Problem) -> bool:
    """Whether π is a proper Gaussian, of a size that we can factorise."""
    model = problem.model
    if not isinstance(model, LinearModel) or type(model.loss) is not Squared or problem.n_modes > 4 * MAX_DENSE_MODES:
        return False
    return bool(problem.precision.min() > 0 or np.linalg.matrix_rank(quadratic_form(problem)[0]) == problem.n_modes)


def quadratic_form(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """H and b with ∇L(x) = Hx − b, read off the gradient."""
    at_zero = problem.model.grad(np.zeros((1, problem.n_modes)))
    hessian = problem.model.grad(np.eye(problem.n_modes)) - at_zero
    return (hessian + hessian.T) / 2, -at_zero[0]


def gibbs_law(problem: Problem, beta: float) -> Gaussian:
    hessian, b = quadratic_form(problem)
    factor = linalg.cho_factor(hessian + np.diag(problem.precision))
    return Gaussian(linalg.cho_solve(factor, b), linalg.cho_solve(factor, np.eye(len(b))) / beta)


def expected_loss(problem: Problem, law: Gaussian) -> float:
    return float(problem.loss(law.mean) + (quadratic_form(problem)[0] * law.covariance).sum() / 2)


def scheme_law(
    problem: Problem, beta: float, scheme: StepFunction, eta: float, batch_size: int | None = None
) -> Gaussian | None:
    """The stationary mean and covariance of the reported draws; None if the step is not linear and stable.

    The step's matrices are read off the scheme itself, so a user's scheme has its law too. Under SGLD
    these two moments are exact, though the law is not Gaussian.
    """
    (hessian, b), d, variance = quadratic_form(problem), problem.precision, 2 * eta / beta
    one, zero = np.eye(len(b)), np.zeros((len(b), len(b)))

    def step(x: np.ndarray, noise: np.ndarray, error: np.ndarray) -> np.ndarray:
        return scheme(x, lambda point: point @ hessian + error, noise, eta, d)

    carry, from_noise, from_error = step(one, zero, zero), step(zero, one, zero), step(zero, zero, one)
    probe = np.random.default_rng(0).standard_normal((3, 1, len(b)))
    linear = np.allclose(step(*probe), probe[0] @ carry + probe[1] @ from_noise + probe[2] @ from_error)
    if not linear or np.abs(linalg.eigvals(carry)).max() >= 1:
        return None
    mean = linalg.solve((one - carry).T, -b @ from_error)
    injected = variance * from_noise.T @ from_noise
    covariance = _stationary(carry, injected)
    for _ in range(200 if batch_size else 0):
        errors = _batch_covariance(problem, hessian, Gaussian(mean, covariance), batch_size or 0)
        covariance, previous = _stationary(carry, injected + from_error.T @ errors @ from_error), covariance
        if np.allclose(np.diag(covariance), np.diag(previous), rtol=1e-9, atol=0):
            break
    return Gaussian(mean, covariance + variance * np.diag(report_of(scheme)(0 * d, 1 + 0 * d, eta, d) ** 2))


def _stationary(carry: np.ndarray, injected: np.ndarray) -> np.ndarray:
    """Σₖ (Aᵏ)ᵀ Q Aᵏ by doubling, which keeps the tiny variances of high modes to full relative precision."""
    while np.abs(carry).max() > 1e-12:
        injected, carry = injected + carry.T @ injected @ carry, carry @ carry
    return injected


def _batch_covariance(problem: Problem, hessian: np.ndarray, law: Gaussian, batch_size: int) -> np.ndarray:
    """The covariance of a batch's gradient error, averaged over x from `law`."""
    model = problem.model
    assert isinstance(model, LinearModel)
    rows, features, gradient = model.n_rows, model.features, model.grad(law.mean[None])
    residuals = (model.predict(law.mean[None])[0] - model.y) ** 2 + np.vecdot(features @ law.covariance, features)
    single = features.T * (model.weights**2 * residuals / rows) @ features
    return batch_factor(rows, batch_size) * (single - gradient.T @ gradient - hessian @ law.covariance @ hessian)


def batch_factor(rows: int, batch_size: int) -> float:
    """(n − B)/(B(n − 1)): a batch's variance, as a share of one row's."""
    return (rows - batch_size) / (batch_size * max(rows - 1, 1))
