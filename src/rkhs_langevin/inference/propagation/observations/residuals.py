"""How far a regression's predictions miss. This gives its intervals, and tells gross outliers from the other rows."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special
from typing_extensions import override

from rkhs_langevin.inference.propagation.observations.predictive import LEAST_OUTLIER_RATE, NumericPredictive
from rkhs_langevin.inference.propagation.observations.tunable import Hyperprior
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.likelihoods.losses.student_t import StudentT, unit_quantile, unit_sd

HOLE_WIDTH = 2.2  # in units of `gap`: the integral of what the outliers' density lacks near the prediction, π/√2

# The hyperparameters have seen every row, so leave-one-out errors are a little optimistic, and more so on few rows.
# A 90% interval is therefore made to hold a larger share of them, and a few rows besides.
INTERVAL_END = 0.95  # the level of its upper end
LEAST_COVERED_SHARE = 0.905
SPARE_COVERED_ROWS = 3
MOST_COVERED_SHARE = 0.93
MOST_WIDENING = 2  # so that the few largest errors of a small table cannot set the width
CLEAR_OUTLIER = 0.1  # an inlier probability up to which a row need not be covered


@dataclass(frozen=True)
class ResidualModel(NumericPredictive):
    """Residuals are Student-t with `df` degrees of freedom, and squared width `inflation` · latent variance + `scale`².

    With probability `rate` a target is instead an outlier, spread evenly over a range of width `span`, except within
    about `gap` of the prediction. The tails cover a function that is rougher in places, so only gross errors count as
    outliers.
    """

    span: float
    scale: float = 0.5
    df: float = 8.0
    inflation: float = 1.0
    rate: float = 0.05
    gap: float = 0.1  # no missing value, as elsewhere; model files store it under this name

    stored_name = "errors"
    additive = True
    calibrated_fields: ClassVar = {
        "scale": Hyperprior(low=1e-4, high=3, median=0.2, log_sd=4),  # nearly flat
        "df": Hyperprior(low=2.5, high=100, median=15, log_sd=1.5),  # above 2, so that there is a variance
        "inflation": Hyperprior(low=0.05, high=6, median=1, log_sd=0.7),  # 1 if the posterior is right
        "rate": Hyperprior(low=1e-5, high=0.45, median=1e-3, log_sd=3),  # outliers must be the minority
        "gap": Hyperprior(low=1e-3, high=1.5, median=0.1, log_sd=2),  # small beside the targets' spread, which is 1
    }

    @override
    def log_evidence(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        return np.logaddexp(self._log_joint_as_inlier(y, latent), self._log_joint_as_outlier(y, latent))

    @override
    def response(self, values: np.ndarray) -> np.ndarray:
        return values

    @override
    def moments(self, latent: Marginals) -> tuple[np.ndarray, np.ndarray]:
        return latent.mean, self._width(latent) * unit_sd(self.df)

    @override
    def quantile(self, level: float, latent: Marginals) -> np.ndarray:
        return latent.mean + unit_quantile(level, self.df) * self._width(latent)

    @override
    def log_density(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        return StudentT().log_density(latent.mean, y, parameters=(self._width(latent), self.df))

    def inlier_probability(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        """The probability that each row is no outlier, at the fitted `rate`."""
        return special.expit(self._log_joint_as_inlier(y, latent) - self._log_joint_as_outlier(y, latent))

    @override
    def outlier_probability(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        wary = replace(self, rate=max(self.rate, LEAST_OUTLIER_RATE))
        return 1 - wary.inlier_probability(y, latent)

    @override
    def with_outliers_recounted(self, y: np.ndarray, latent: Marginals) -> Self:
        shown = float(1 - self.inlier_probability(y, latent).mean())
        return replace(self, rate=min(shown, self.rate))

    @override
    def widened_to_cover(self, y: np.ndarray, latent: Marginals, weights: np.ndarray) -> Self:
        weights = weights * (self.inlier_probability(y, latent) > CLEAR_OUTLIER) + 1e-12
        share = min(MOST_COVERED_SHARE, LEAST_COVERED_SHARE + SPARE_COVERED_ROWS / weights.sum())
        misses = np.abs(y - latent.mean) / self._width(latent)
        needed = np.quantile(misses, share, weights=weights, method="inverted_cdf")
        factor = float(np.clip(needed / unit_quantile(INTERVAL_END, self.df), 1, MOST_WIDENING))
        return replace(self, scale=self.scale * factor, inflation=self.inflation * factor**2)

    @override
    def as_latent_variance(self, variance: np.ndarray) -> np.ndarray:
        return variance / self.inflation

    def _width(self, latent: Marginals) -> np.ndarray:
        return np.sqrt(self.inflation * latent.variance + self.scale**2)

    def _log_joint_as_inlier(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        return self.log_density(y, latent) + np.log1p(-self.rate)

    def _log_joint_as_outlier(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        nearness = (self.gap / (np.abs(y - latent.mean) + 1e-12)) ** 2
        # What the density lacks near the prediction is spread over the rest.
        height = self.rate / self.span * (1 + HOLE_WIDTH * self.gap / self.span)
        return np.log(height / (1 + nearness**2))
