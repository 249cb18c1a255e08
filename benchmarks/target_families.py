"""Families of targets whose answers are known. Each function returns a `Known`."""

import numpy as np
from known_targets import Known, draws_on_grid, under_wide_prior
from scipy import special, stats

import rkhs_langevin as rl


def gaussian(sds, prior_sd, rotated=True, mean=0.0):
    modes = len(sds)
    rotation = stats.ortho_group.rvs(modes, random_state=1) if rotated else None

    def energy(x):
        z = (x - mean) @ rotation / sds if rotated else (x - mean) / sds
        return (z * z).sum(1) / 2, (z / sds) @ rotation.T if rotated else z / sds

    def draw(rng, count):
        x = rng.standard_normal((count, modes)) * sds
        return mean + (x @ rotation.T if rotated else x)

    return under_wide_prior(energy, draw, modes, prior_sd, near_gaussian=True)


def mixture(weights, means, sds, prior_sd=10.0, **settings):
    """Of isotropic normals."""
    means = np.asarray(means, float)
    sds = np.asarray(sds, float)
    modes = means.shape[1]

    def energy(x):
        z = (x[:, None] - means) / sds[:, None]
        logs = np.log(weights) - modes * np.log(sds) - (z * z).sum(2) / 2
        total = np.logaddexp.reduce(logs, axis=1)
        return -total, np.einsum("ck,ckm->cm", np.exp(logs - total[:, None]) / sds, z)

    def draw(rng, count):
        component = rng.choice(len(weights), count, p=weights)
        return means[component] + sds[component, None] * rng.standard_normal((count, modes))

    return under_wide_prior(energy, draw, modes, prior_sd, **settings)


def banana(sd, bend, modes=2, prior_sd=100.0):
    """x₁ ~ N(0, sd²) and x₂ ~ N(bend·(x₁² − sd²), 1). Any others are standard normal."""

    def energy(x):
        z = x.copy()
        z[:, 0] /= sd
        z[:, 1] -= bend * (x[:, 0] ** 2 - sd**2)
        gradient = z.copy()
        gradient[:, 0] = z[:, 0] / sd - 2 * bend * x[:, 0] * z[:, 1]
        return (z * z).sum(1) / 2, gradient

    def draw(rng, count):
        x = rng.standard_normal((count, modes))
        x[:, 0] *= sd
        x[:, 1] += bend * (x[:, 0] ** 2 - sd**2)
        return x

    return under_wide_prior(energy, draw, modes, prior_sd)


def funnel(modes, sd=3.0, prior_sd=100.0):
    """Neal's: x₁ ~ N(0, sd²), and the others are N(0, exp x₁)."""

    def energy(x):
        precision = np.exp(-x[:, 0])
        squares = precision * (x[:, 1:] ** 2).sum(1) / 2
        gradient = x * precision[:, None]
        gradient[:, 0] = x[:, 0] / sd**2 + (modes - 1) / 2 - squares
        return x[:, 0] ** 2 / (2 * sd**2) + (modes - 1) / 2 * x[:, 0] + squares, gradient

    def draw(rng, count):
        x = rng.standard_normal((count, modes))
        x[:, 0] *= sd
        x[:, 1:] *= np.exp(x[:, :1] / 2)
        return x

    return under_wide_prior(energy, draw, modes, prior_sd)


def student(modes, df, prior_sd=100.0):
    """Independent coordinates."""

    def energy(x):
        return (df + 1) / 2 * np.log1p(x * x / df).sum(1), (df + 1) * x / (df + x * x)

    return under_wide_prior(energy, lambda rng, count: rng.standard_t(df, (count, modes)), modes, prior_sd)


def hierarchy(y, errors, mean_sd=5.0, spread_scale=5.0, prior_sd=100.0, **settings):
    """Centred: x is (log τ, μ, θ), with τ half-Cauchy, μ normal, θ ~ N(μ, τ²) and y ~ N(θ, errors²)."""
    y = np.asarray(y, float)
    errors = np.broadcast_to(errors, y.shape)

    def log_prior(log_spread):
        return log_spread - np.log1p(np.exp(2 * log_spread) / spread_scale**2)

    def energy(x):
        log_spread, mean, effects = x[:, 0], x[:, 1], x[:, 2:]
        gaps = effects - mean[:, None]
        pulls = gaps * np.exp(-2 * log_spread)[:, None]
        squares = (gaps * pulls).sum(1)
        misfits = (effects - y) / errors
        value = (
            len(y) * log_spread - log_prior(log_spread) + (squares + (misfits**2).sum(1) + (mean / mean_sd) ** 2) / 2
        )
        by_spread = len(y) - 1 + 2 * special.expit(2 * (log_spread - np.log(spread_scale))) - squares
        return value, np.column_stack([by_spread, mean / mean_sd**2 - pulls.sum(1), pulls + misfits / errors])

    def mean_given(log_spread):
        """The precision and mean of μ with θ integrated out, and the rows' weights."""
        weights = 1 / (errors**2 + np.exp(2 * log_spread)[:, None])
        precision = weights.sum(1) + mean_sd**-2
        return precision, weights @ y / precision, weights

    def draw(rng, count):
        grid = np.linspace(-16, 8, 6001)
        precision, centre, weights = mean_given(grid)
        evidence = (np.log(weights).sum(1) - np.log(precision) - weights @ y**2 + precision * centre**2) / 2
        log_spread = draws_on_grid(rng, grid, log_prior(grid) + evidence, count)
        precision, centre, weights = mean_given(log_spread)
        mean = rng.normal(centre, precision**-0.5)[:, None]
        share = weights * np.exp(2 * log_spread)[:, None]  # of y in each θ
        return np.column_stack([log_spread, mean, rng.normal(mean + share * (y - mean), errors * np.sqrt(share))])

    return under_wide_prior(energy, draw, len(y) + 2, prior_sd, **settings)


def eight_schools(**settings):
    """The data are those of Rubin (1981)."""
    return hierarchy([28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18], **settings)


def groups(count, spread, error):
    y = stats.norm.ppf((np.arange(count) + 0.5) / count) * np.hypot(spread, error) + 1
    return hierarchy(y, error)


def walled(law, slope, modes, declared=False, prior_sd=10.0):
    """Independent coordinates under a SciPy `law` of energy x·slope(x/2), and infinite outside its support."""
    lower, upper = law.support()

    def energy(x):
        inside = ((x >= lower) & (x <= upper)).all(1)
        return np.where(inside, (x * slope(x / 2)).sum(1), np.inf), slope(x)

    settings = {"bounds": (lower, upper)} if declared else {}
    return under_wide_prior(energy, lambda rng, count: law.rvs((count, modes), rng), modes, prior_sd, **settings)


def half_normal(modes, **options):
    return walled(stats.halfnorm(), lambda x: x, modes, **options)


def box(modes, **options):
    return walled(stats.uniform(-1, 3), np.zeros_like, modes, **options)


def exponential(modes, **options):
    return walled(stats.expon(), np.ones_like, modes, **options)


def pointwise_inverse(link, slope, field, noise_sd, with_jacobian, points=30, every=4, length_scale=0.3):
    """A Matérn field, of which link(field) is seen at `every` so many points."""
    grid = np.linspace(0, 1, points)
    seen = np.arange(every // 2 - 1, points, every)
    covariance = rl.kernels.Matern(length_scale)(grid[:, None], grid[:, None])
    data = link(field(grid[seen]))
    checked = [0, seen[1], points // 2, points - 1]

    def truth(rng, count):
        """The seen values by importance sampling from their likelihoods, and then the others given those."""
        values = np.linspace(-6, 6, 24_001)
        proposals = [draws_on_grid(rng, values, -(((link(values) - y) / noise_sd) ** 2) / 2, 4 * count) for y in data]
        proposals = np.transpose(proposals)
        weights = special.softmax(stats.multivariate_normal(cov=covariance[np.ix_(seen, seen)]).logpdf(proposals))
        effective = min(count, int(1 / (weights @ weights) / 2))
        at_seen = proposals[rng.choice(len(weights), effective, p=weights)]
        gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[np.ix_(seen, checked)])
        rest = covariance[np.ix_(checked, checked)] - covariance[np.ix_(checked, seen)] @ gain
        return at_seen @ gain + rng.multivariate_normal(np.zeros(len(checked)), rest, effective)

    jacobian = (lambda u: np.eye(points)[seen] * slope(u[seen])[:, None]) if with_jacobian else None
    problem = rl.InverseProblem(lambda u: link(u[seen]), data, noise_sd**2, 0.0, covariance, jacobian=jacobian)
    return Known(problem, truth, checked, variable="field")
