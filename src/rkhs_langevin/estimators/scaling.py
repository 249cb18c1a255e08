"""Features on a common scale."""

from dataclasses import dataclass

import numpy as np

SKEWED = 1.0
FAR = 1e100  # its square is still finite


@dataclass
class Scaler:
    """Standardises each feature. A skewed one is first compressed by asinh, so that its tail does not set the scale."""

    origin: np.ndarray
    knee: np.ndarray  # how far from the origin compression sets in; 0 for none
    centre: np.ndarray
    width: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, indicators: np.ndarray) -> "Scaler":
        sample = features[:100_000]
        low, median, high = np.quantile(sample, [0.02, 0.5, 0.98], axis=0)
        unit = np.maximum(np.abs(sample - median).max(0), 1e-300)
        centred = (sample - sample.mean(0)) / unit
        skew = ((centred / (centred.std(0) + 1e-100)) ** 3).mean(0)
        origin = np.select([skew > 0], [low], high)
        knee = np.where((np.abs(skew) > SKEWED) & ~indicators, np.abs(median - origin), 0)
        scaler = cls(origin, knee, np.zeros(len(low)), np.ones(len(low)))
        warped = scaler.transform(sample)[:, : len(low)]
        unit = np.maximum(np.ptp(warped, axis=0), 1e-300)
        spread = (warped / unit).std(0) * unit
        scaler.centre, scaler.width = warped.mean(0), np.where(indicators | (spread == 0), 1, spread)
        return scaler

    def transform(self, features: np.ndarray) -> np.ndarray:
        """A table with no usable feature gets one constant column."""
        if not features.shape[1]:
            return np.zeros((len(features), 1))
        scaled, bent = features - self.origin, self.knee > 0
        scaled[:, bent] = np.arcsinh(scaled[:, bent] / self.knee[bent])
        scaled -= self.centre
        scaled /= self.width
        return scaled.clip(-FAR, FAR, out=scaled)
