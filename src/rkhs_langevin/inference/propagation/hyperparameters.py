"""Length scales, amplitude and noise, by the marginal likelihood that expectation propagation approximates."""

import numpy as np
from scipy.linalg import lapack

from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.inference.propagation.observations import Errors, Labels, Likelihood
from rkhs_langevin.inference.propagation.prior import CONSTANT, Prior
from rkhs_langevin.inference.propagation.sites import LEAST_PRECISION, Rows, Sites

ONE_BLOCK, BLOCK_ROWS, MOST_BLOCKS = 1100, 800, 4
ITERATIONS = 60


class Block:
    """Rows whose marginal likelihood is computed together. Several blocks are taken as independent."""

    def __init__(self, rows: Rows, likelihood: Likelihood, screen: Errors | None) -> None:
        self.rows, self.sites, self.screen = (rows, first_sites(rows.y, rows.counts, likelihood, screen), screen)

    def gradient(self, prior: Prior, likelihood: Likelihood) -> np.ndarray:
        """The gradient in the logs of amplitude, length scales and the likelihood's fields. Also refines the sites."""
        rows, sites = self.rows, self.sites
        gram, steepness = prior.with_gradient(rows.inputs)
        roots = np.sqrt(sites.precision)
        inverse = _inverse(gram * roots * roots[:, None] + np.eye(len(gram)))
        variance = np.maximum(1 - np.diag(inverse), 1e-14) / sites.precision
        inverse *= roots * roots[:, None]
        alpha = sites.shift - inverse @ (gram @ sites.shift)
        cavity = sites.cavity(gram @ alpha, variance, 1 / np.maximum(rows.counts, 1))
        counts = rows.counts
        if self.screen:
            self.screen = self.screen.refitted(rows.y, *cavity, counts)
            counts = counts * self.screen.trust(rows.y, *cavity)
        sensitivity = np.outer(alpha, alpha) - inverse
        by_amplitude = np.vdot(sensitivity, gram) - CONSTANT * sensitivity.sum()
        sensitivity *= steepness
        scaled = rows.inputs / prior.length_scales
        by_length = sensitivity.sum(1) @ scaled**2 - np.vecdot(scaled.T, (sensitivity @ scaled).T)
        names, by_field = list(likelihood.learned), []
        for name in names:
            nudged = (likelihood.with_logs([name], np.log([getattr(likelihood, name)]) + h) for h in (1e-4, -1e-4))
            ahead, behind = (counts @ trial.evidence(rows.y, *cavity) for trial in nudged)
            by_field.append((ahead - behind) / 2e-4)
        sites.update(likelihood, rows.y, cavity, counts, 0.6)
        return np.concatenate([[by_amplitude], by_length, by_field])


def first_sites(y: np.ndarray, copies: np.ndarray, likelihood: Likelihood, screen: Errors | None) -> Sites:
    sites = Sites(np.zeros(len(y)), np.zeros(len(y)))
    if screen:  # every plausible row counts at first, so that no real peak is written off
        precision = copies * np.where(np.abs(y) < screen.span, 1.0, LEAST_PRECISION)
        return Sites(precision, precision * np.clip(y, -screen.span, screen.span))
    sites.update(likelihood, y, (np.zeros(len(y)), np.ones(len(y))), copies, 1.0)
    return sites


def _inverse(matrix: np.ndarray) -> np.ndarray:
    factor, _ = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    full = lower + lower.T
    np.fill_diagonal(full, np.diag(lower))
    return np.ascontiguousarray(full)


def learn(rows: Rows, likelihood: Likelihood, screen: Errors | None) -> tuple[Prior, Likelihood, Errors | None, Sites]:
    """Also returns the sites of the leading rows, which the search used. A `screen` weighs gross outliers out.

    The search is Rprop, which needs only the gradient's sign and so does not mind that the sites move too.
    """
    count, features = rows.inputs.shape
    parts = 1 if count <= ONE_BLOCK else 2 if count <= 5000 else MOST_BLOCKS
    used = np.arange(count if parts == 1 else min(count, parts * BLOCK_ROWS))
    blocks = [Block(rows.take(index), likelihood, screen) for index in np.array_split(used, parts)]
    fields = np.array(list(likelihood.learned.values())).reshape(-1, 4)
    low, high = (np.log([a, *[b] * features, *fields[:, i]]) for i, (a, b) in enumerate([(0.01, 0.01), (100, 1e4)]))
    typical = np.log(features) / 2
    logs = np.array([0.0, *[typical] * features, *np.log([getattr(likelihood, name) for name in likelihood.learned])])
    lengths, rest = slice(1, 1 + features), slice(1 + features, None)
    # Labels say less than numbers, so their length scales are pooled more.
    pooling = 0.7 if isinstance(likelihood, Labels) else 1.5
    steps, previous = np.full(len(logs), 0.1), np.zeros(len(logs))
    for _ in range(ITERATIONS):
        gradient = _total_gradient(blocks, Prior(np.exp(logs[0]), np.exp(logs[lengths])), likelihood)
        centre = logs[lengths].mean()
        gradient[0] -= logs[0] / 1.5**2
        gradient[lengths] -= (logs[lengths] - centre) / pooling**2 + (centre - typical) / 1.5**2 / features
        gradient[rest] -= (logs[rest] - np.log(fields[:, 2])) / fields[:, 3] ** 2
        turn = np.sign(gradient) * previous
        steps = np.clip(steps * np.where(turn > 0, 1.25, np.where(turn < 0, 0.5, 1)), 0.004, 0.3)
        previous = np.where(turn < 0, 0, np.sign(gradient))
        logs, before = np.clip(logs + steps * previous, low, high), logs
        likelihood = likelihood.with_logs(likelihood.learned, logs[rest])
        if np.abs(logs - before).max() < 0.015 and np.median(steps) < 0.015:
            break
    sites = Sites(
        *(np.concatenate([getattr(block.sites, name) for block in blocks]) for name in ("precision", "shift"))
    )
    return Prior(float(np.exp(logs[0])), np.exp(logs[lengths])), likelihood, blocks[0].screen, sites


def _total_gradient(blocks: list[Block], prior: Prior, likelihood: Likelihood) -> np.ndarray:
    gradients: list[np.ndarray] = [np.empty(0)] * len(blocks)

    def compute(share: slice) -> None:
        gradients[share] = [block.gradient(prior, likelihood) for block in blocks[share]]

    in_shares(compute, len(blocks), np.inf)
    return np.sum(gradients, axis=0)
