"""Targets with known answers that the sampler was not tuned on. Each function returns a `Known`."""

import numpy as np
from known_targets import Known, draws_on_grid, under_wide_prior
from scipy import linalg, signal, special

import rkhs_langevin as rl


def local_level():
    """A funnel: x is (log σ, a random walk from 0 with steps of sd σ), and the walk is seen with unit noise."""
    y = np.array([0.4, -0.9, 0.7, 1.3, -0.2, 0.9, 2.1, 0.3, 1.1, 1.9, 0.2, 1.6])
    times = np.arange(1, len(y) + 1)
    variances, axes = np.linalg.eigh(np.minimum.outer(times, times))

    def energy(x):
        """With log σ ~ N(−1, 1)."""
        log_sd, walk = x[:, 0], x[:, 1:]
        steps = np.diff(walk, prepend=0.0)
        pulls = steps * np.exp(-2 * log_sd)[:, None]
        squares = (steps * pulls).sum(1)
        value = len(y) * log_sd + ((log_sd + 1) ** 2 + squares + ((walk - y) ** 2).sum(1)) / 2
        return value, np.column_stack([len(y) + log_sd + 1 - squares, walk - y - np.diff(pulls, append=0.0)])

    def draw(rng, count):
        """From log σ's marginal on a grid, and then the normal walk given that."""
        grid = np.linspace(-8, 4, 6001)
        totals = 1 + np.exp(2 * grid)[:, None] * variances
        log_density = -((grid + 1) ** 2 + (np.log(totals) + (y @ axes) ** 2 / totals).sum(1)) / 2
        log_sd = draws_on_grid(rng, grid, log_density, count)
        share = special.expit(2 * log_sd[:, None] + np.log(variances))
        return np.column_stack([log_sd, rng.normal(share * (y @ axes), np.sqrt(share)) @ axes.T])

    return under_wide_prior(energy, draw, len(y) + 1, 100.0)


def michaelis_menten():
    """A curved ridge: x is (log K, V), and the rates V·dose / (K + dose) are seen at doses too low to saturate."""
    doses = np.array([0.1, 0.2, 0.4, 0.6, 0.8, 1.0])
    rates = np.array([0.31, 0.38, 0.92, 1.09, 1.52, 1.68])
    noise_sd, top_sd = 0.12, 10.0

    def saturation(log_half):
        """The share of V that each dose reaches."""
        return special.expit(np.log(doses) - log_half[:, None])

    def energy(x):
        """With log K ~ N(0, 1.5²) and V normal."""
        log_half, top = x.T
        shares = saturation(log_half)
        misfits = (top[:, None] * shares - rates) / noise_sd
        pulls = misfits * shares / noise_sd
        value = ((misfits**2).sum(1) + (log_half / 1.5) ** 2 + (top / top_sd) ** 2) / 2
        by_half = log_half / 1.5**2 - top * (pulls * (1 - shares)).sum(1)
        return value, np.column_stack([by_half, top / top_sd**2 + pulls.sum(1)])

    def top_given(log_half):
        """The precision and mean of V."""
        shares = saturation(log_half)
        precision = (shares**2).sum(1) / noise_sd**2 + top_sd**-2
        return precision, shares @ rates / noise_sd**2 / precision

    def draw(rng, count):
        """From log K's marginal on a grid, and then the normal V given that."""
        grid = np.linspace(-6, 8, 14_001)
        precision, centre = top_given(grid)
        log_half = draws_on_grid(rng, grid, (precision * centre**2 - np.log(precision) - (grid / 1.5) ** 2) / 2, count)
        precision, centre = top_given(log_half)
        return np.column_stack([log_half, rng.normal(centre, precision**-0.5)])

    return under_wide_prior(energy, draw, 2, 100.0)


def multivariate_student():
    """Heavy tails that all coordinates share: a correlated t with 3 degrees of freedom, off centre."""
    modes, df = 8, 3
    centre = np.linspace(-2, 5, modes)
    root = np.geomspace(0.3, 3, modes)[:, None] * np.linalg.cholesky(0.6 + 0.4 * np.eye(modes))
    precision = np.linalg.inv(root @ root.T)

    def energy(x):
        """A function of the Mahalanobis distance alone."""
        pulls = (x - centre) @ precision
        squares = ((x - centre) * pulls).sum(1)
        return (df + modes) / 2 * np.log1p(squares / df), (df + modes) * pulls / (df + squares)[:, None]

    def draw(rng, count):
        """A normal over the root of one χ²."""
        return centre + rng.standard_normal((count, modes)) @ root.T * np.sqrt(df / rng.chisquare(df, (count, 1)))

    return under_wide_prior(energy, draw, modes, 50.0)


def tilted_mixture():
    """Four elongated normals in a plane, which differ in weight, width and direction."""
    weights = np.array([0.45, 0.3, 0.17, 0.08])
    means = np.array([[-3.0, 1.0], [6.0, 6.0], [4.0, -6.0], [-8.0, -7.0]])
    sds = np.array([[2.0, 0.5], [0.9, 0.25], [1.5, 1.0], [0.6, 0.3]])
    angles = np.array([0.5, -0.9, 1.4, 0.0])
    rotations = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    roots = rotations * sds[:, None]
    precisions = np.linalg.inv(roots @ roots.transpose(0, 2, 1))

    def energy(x):
        """Minus the log of the weighted sum."""
        gaps = x[:, None] - means
        pulls = np.einsum("kij,ckj->cki", precisions, gaps)
        logs = np.log(weights / sds.prod(1)) - (gaps * pulls).sum(2) / 2
        total = np.logaddexp.reduce(logs, axis=1)
        return -total, np.einsum("ck,cki->ci", np.exp(logs - total[:, None]), pulls)

    def draw(rng, count):
        """A component, and then a point of it."""
        component = rng.choice(len(weights), count, p=weights)
        return means[component] + np.einsum("cij,cj->ci", roots[component], rng.standard_normal((count, 2)))

    return under_wide_prior(energy, draw, 2, 15.0)


def simplex():
    """The first four of five shares, given counts and a flat prior. The energy is infinite off the simplex."""
    counts = np.array([0, 3, 11, 6, 1])

    def energy(x):
        """The multinomial likelihood."""
        shares = np.column_stack([x, 1 - x.sum(1)])
        inside = (shares > 0).all(1)
        shares = np.where(inside[:, None], shares, 1.0)
        pulls = counts / shares
        return np.where(inside, -np.log(shares) @ counts, np.inf), pulls[:, -1:] - pulls[:, :-1]

    return under_wide_prior(energy, lambda rng, count: rng.dirichlet(counts + 1, count)[:, :-1], 4, 2.0)


def constrained_regression():
    """Correlated coefficients with declared bounds: two positive, one free, one negative and one in (0, 1)."""
    lower = np.array([0.0, 0.0, -np.inf, -np.inf, 0.0])
    upper = np.array([np.inf, np.inf, np.inf, 0.0, 1.0])
    estimate = np.array([-0.1, 1.5, 3.0, -0.2, 0.85])
    root = np.array([0.5, 1.0, 2.0, 0.3, 0.25])[:, None] * np.linalg.cholesky(linalg.toeplitz((-0.75) ** np.arange(5)))
    precision = np.linalg.inv(root @ root.T)

    def inside(x):
        """Whether each row is within the bounds."""
        return ((x >= lower) & (x <= upper)).all(1)

    def energy(x):
        """The likelihood, about the unconstrained estimate."""
        pulls = (x - estimate) @ precision
        return np.where(inside(x), ((x - estimate) * pulls).sum(1) / 2, np.inf), pulls

    def draw(rng, count):
        """By rejection from the unconstrained normal."""
        x = estimate + rng.standard_normal((4 * count, 5)) @ root.T
        return x[inside(x)]

    return under_wide_prior(energy, draw, 5, 20.0, checked=[0, 1, 3, 4], bounds=(lower, upper))


def pumps():
    """Centred: x is (log α, log β, log rates), with rates Gamma(α, β). Data of Gaver and O'Muircheartaigh (1987)."""
    failures = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
    hours = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
    count_of_pumps = len(hours)

    def shared_energy(log_shape, log_rate):
        """Of α ~ Exp(1), β ~ Gamma(0.1, 1), and the rates' normalising constants."""
        shape = np.exp(log_shape)
        prior = shape - log_shape + np.exp(log_rate) - 0.1 * log_rate
        return prior + count_of_pumps * (special.gammaln(shape) - shape * log_rate)

    def energy(x):
        """With Poisson failures."""
        log_shape, log_rate, logs = x[:, 0], x[:, 1], x[:, 2:]
        shape, rate, rates = np.exp(log_shape), np.exp(log_rate), np.exp(logs)
        events, expected = shape[:, None] + failures, (rate[:, None] + hours) * rates
        value = shared_energy(log_shape, log_rate) + (expected - events * logs).sum(1)
        by_shape = shape * (1 + count_of_pumps * (special.digamma(shape) - log_rate) - logs.sum(1)) - 1
        by_rate = rate * (1 + rates.sum(1)) - 0.1 - count_of_pumps * shape
        return value, np.column_stack([by_shape, by_rate, expected - events])

    def draw(rng, count):
        """From the marginal of (log α, log β) on a grid, and then the gamma rates given those."""
        step = 0.02
        cells = np.mgrid[-4.5:2.5:step, -12:3.5:step].reshape(2, -1).T
        events, exposures = np.exp(cells[:, :1]) + failures, np.exp(cells[:, 1:]) + hours
        log_density = (special.gammaln(events) - events * np.log(exposures)).sum(1) - shared_energy(*cells.T)
        top = rng.choice(cells, count, p=special.softmax(log_density)) + step * (rng.random((count, 2)) - 0.5)
        rates = rng.gamma(np.exp(top[:, :1]) + failures) / (np.exp(top[:, 1:]) + hours)
        return np.column_stack([top, np.log(rates)])

    return under_wide_prior(energy, draw, count_of_pumps + 2, 100.0, checked=[0, 1, 3, 11])


def raw_poisson_regression():
    """Ill-conditioned and near-Gaussian: large counts on an uncentred year, age, age², income and a treatment."""
    rows = 30
    source = np.random.default_rng(7)
    year, age, income = 1990.0 + np.arange(rows), source.uniform(30, 70, rows), source.normal(50, 12, rows)
    design = np.column_stack([np.ones(rows), year, age, age**2, income, np.arange(rows) % 2])
    fit = np.array([-17.0, 0.01, 0.05, -3e-4, -0.004, 0.2])
    counts = source.poisson(np.exp(design @ fit))
    for _ in range(20):  # Newton's method
        means = np.exp(design @ fit)
        root = np.linalg.inv(np.linalg.qr(design * np.sqrt(means)[:, None], mode="r"))
        fit = fit + root @ (root.T @ (design.T @ (counts - means)))

    def energy(x):
        """Half the deviance."""
        log_ratios = x @ design.T - np.log(counts)
        excess = np.expm1(log_ratios)
        return (excess - log_ratios) @ counts, (excess * counts) @ design

    def draw(rng, count):
        """By rejection from a t about the maximum, with the largest weight drawn as the bound."""
        df = 30
        z = rng.standard_normal((count, 6)) * np.sqrt(df / rng.chisquare(df, (count, 1)))
        x = fit + z @ root.T
        weights = special.softmax((df + 6) / 2 * np.log1p((z * z).sum(1) / df) - energy(x)[0])
        return x[rng.random(count) < weights / weights.max()]

    return under_wide_prior(energy, draw, 6, 100.0, checked=[0, 1, 3, 5], near_gaussian=True)


def skewed_autoregression():
    """A series of 1,000 values, each 0.9 of the last plus a skewed shock: the log of a Gamma(2) variable."""
    modes, memory, shape = 1000, 0.9, 2.0

    def energy(x):
        """That of the independent shocks."""
        shocks = x.copy()
        shocks[:, 1:] -= memory * x[:, :-1]
        sizes = np.exp(shocks)
        gradient = sizes - shape
        gradient[:, :-1] -= memory * gradient[:, 1:]
        return (sizes - shape * shocks).sum(1), gradient

    def draw(rng, count):
        """The shocks, filtered."""
        return signal.lfilter([1.0], [1.0, -memory], np.log(rng.standard_gamma(shape, (count, modes))))

    return under_wide_prior(energy, draw, modes, 200.0, checked=[0, 1, modes // 2, modes - 1])


def darcy_flow():
    """The log conductivity of a column under a unit drop in head, from three heads and the log of the flow."""
    cells, seen = 16, [3, 7, 11]
    grid = (np.arange(cells) + 0.5) / cells
    covariance = rl.kernels.Matern(0.25)(grid[:, None], grid[:, None])
    upstream = (np.arange(cells) <= np.array(seen)[:, None]).astype(float)
    data = np.array([0.13, 0.31, 0.76, -0.2])
    noise_sds = np.array([0.04, 0.04, 0.04, 0.3])
    checked = [0, 5, 9, cells - 1]

    def forward(field):
        """The head lost above each well, and the log flow, for one field or for rows of them."""
        resistances = np.exp(-field)
        total = resistances.sum(-1, keepdims=True)
        return np.concatenate([resistances @ upstream.T / total, np.log(cells / total)], axis=-1)

    def adjoint(field, w):
        """The transposed derivative of `forward`, times w."""
        shares = special.softmax(-field)
        return shares * (w[:-1] @ (upstream @ shares) - w[:-1] @ upstream + w[-1])

    def truth(rng, count):
        """By rejection from the prior, which keeps far fewer than `count`."""
        root = np.linalg.cholesky(covariance)
        kept = []
        for _ in range(40):
            fields = rng.standard_normal((count // 5, cells)) @ root.T
            misfits = (((forward(fields) - data) / noise_sds) ** 2).sum(1) / 2
            kept.append(fields[rng.exponential(size=len(fields)) > misfits][:, checked])
        return np.concatenate(kept)

    problem = rl.InverseProblem(forward, data, noise_sds**2, 0.0, covariance, adjoint=adjoint)
    return Known(problem, truth, checked, variable="field")


HELD_OUT = {
    "local level funnel, 13": local_level,
    "Michaelis-Menten ridge": michaelis_menten,
    "multivariate t, 8": multivariate_student,
    "four tilted modes in a plane": tilted_mixture,
    "simplex, 4": simplex,
    "constrained regression, declared": constrained_regression,
    "pumps": pumps,
    "raw Poisson regression": raw_poisson_regression,
    "skewed autoregression, 1,000": skewed_autoregression,
    "Darcy flow": darcy_flow,
}
