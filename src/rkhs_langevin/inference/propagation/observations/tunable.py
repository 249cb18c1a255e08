"""Positive hyperparameters, fitted to leave-one-out predictions under weak priors."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import optimize

from rkhs_langevin.inference.propagation.sites import Marginals

# Loose, since the predictions that are fitted to still move, and the search refits in every iteration.
REFIT_OPTIONS = {"ftol": 1e-6, "maxiter": 30, "eps": 1e-6}


class Hyperprior(NamedTuple):
    """A log-normal prior, cut off at `low` and `high`."""

    low: float
    high: float
    median: float
    log_sd: float


@dataclass(frozen=True)
class Tunable(ABC):
    """A model of the targets, some of whose fields are fitted."""

    learned_fields: ClassVar[dict[str, Hyperprior]] = {}  # fitted along with the kernel; they shape the posterior
    calibrated_fields: ClassVar[dict[str, Hyperprior]] = {}  # fitted only to leave-one-out predictions

    @abstractmethod
    def log_evidence(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        """log p(y) for each row, with its latent value integrated out."""

    def values(self, names: Iterable[str]) -> list[float]:
        """The fields of these `names`."""
        return [getattr(self, name) for name in names]

    def with_logs(self, names: Iterable[str], logs: np.ndarray) -> Self:
        """A copy in which the fields of these `names` have these logarithms."""
        changes = {name: float(value) for name, value in zip(names, np.exp(logs), strict=True)}
        return replace(self, **changes)

    def refitted(self, y: np.ndarray, latent: Marginals, weights: np.ndarray) -> Self:
        """A copy with the most probable learned fields, given each row's leave-one-out prediction."""
        return self._most_probable(self.learned_fields, y, latent, weights)

    def calibrated(self, y: np.ndarray, latent: Marginals, weights: np.ndarray) -> Self:
        """As `refitted`, with the calibrated fields free too."""
        return self._most_probable(self.learned_fields | self.calibrated_fields, y, latent, weights)

    def _most_probable(
        self, free: dict[str, Hyperprior], y: np.ndarray, latent: Marginals, weights: np.ndarray
    ) -> Self:
        if not free:
            return self
        low, high, median, log_sd = np.array(list(free.values())).T

        def cost(logs: np.ndarray) -> float:
            log_evidence = weights @ self.with_logs(free, logs).log_evidence(y, latent)
            penalty = (((logs - np.log(median)) / log_sd) ** 2).sum() / 2
            return float(penalty - log_evidence)

        start = np.log(np.clip(self.values(free), low, high))
        best = optimize.minimize(cost, start, bounds=np.log([low, high]).T, options=REFIT_OPTIONS)
        return self.with_logs(free, best.x)
