"""Features on a common scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SCALING_ROWS = 100_000  # the leading ones, which are a random sample; plenty for a mean and a spread
OUTER_SHARE = 0.02  # of rows beyond a feature's origin, so that a few stray values cannot set it
LEAST_SKEWNESS = 1.0  # for compression: the usual mark of a strongly skewed sample
LARGEST_SCALED = 1e100  # its square is still finite


@dataclass
class Scaler:
    """Standardises each feature. A skewed one is first compressed by asinh, so that its tail does not set the scale."""

    origin: np.ndarray  # near the end of the short tail
    knee: np.ndarray  # how far from the origin compression sets in; 0 for none
    centre: np.ndarray
    width: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, indicators: np.ndarray) -> Self:
        """For these `features`, of which the `indicators` are 0/1 marks and are only shifted."""
        sample = features[:SCALING_ROWS]
        n_features = sample.shape[1]
        low, median, high = np.quantile(sample, [OUTER_SHARE, 0.5, 1 - OUTER_SHARE], axis=0)
        skewness = _skewness(sample, median)
        origin = np.select([skewness > 0], [low], default=high)
        is_skewed = (np.abs(skewness) > LEAST_SKEWNESS) & ~indicators
        knee = np.where(is_skewed, np.abs(median - origin), 0)
        compressor = cls(origin, knee, centre=np.zeros(n_features), width=np.ones(n_features))
        compressed = compressor.transform(sample)[:, :n_features]
        sd = _sd(compressed)
        return cls(origin, knee, centre=compressed.mean(0), width=np.where(indicators | (sd == 0), 1, sd))

    def transform(self, features: np.ndarray) -> np.ndarray:
        """The scaled features. A table with no usable feature gets one constant column."""
        if not features.shape[1]:
            return np.zeros((len(features), 1))
        scaled = features - self.origin
        is_skewed = self.knee > 0
        scaled[:, is_skewed] = np.arcsinh(scaled[:, is_skewed] / self.knee[is_skewed])
        scaled -= self.centre
        scaled /= self.width
        return scaled.clip(-LARGEST_SCALED, LARGEST_SCALED, out=scaled)


def _skewness(sample: np.ndarray, median: np.ndarray) -> np.ndarray:
    unit = np.maximum(np.abs(sample - median).max(0), 1e-300)  # keeps powers from overflowing
    centred = (sample - sample.mean(0)) / unit
    return ((centred / (centred.std(0) + 1e-100)) ** 3).mean(0)


def _sd(sample: np.ndarray) -> np.ndarray:
    unit = np.maximum(np.ptp(sample, axis=0), 1e-300)  # keeps squares from overflowing
    return (sample / unit).std(0) * unit
