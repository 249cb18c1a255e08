"""How a target depends on the latent function, when that function is known only up to a Gaussian."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from rkhs_langevin.likelihoods import losses


class Tilted(NamedTuple):
    """log p(y) with the latent value integrated out, its derivative in the latent mean, and minus its second."""

    log_density: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray


LEAST_RATE = 0.01  # of bad rows, when scoring: clean training data do not prove that no row can be bad
Ranges = dict[str, tuple[float, float, float, float]]  # by field: its bounds, and a weak prior's median and log sd


@dataclass(frozen=True)
class Tunable(ABC):
    learned: ClassVar[Ranges] = {}
    calibrated: ClassVar[Ranges] = {}  # fitted only for predicting

    @abstractmethod
    def evidence(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """log p(y), given the latent mean and variance."""

    def with_logs(self, names: Any, logs: np.ndarray) -> Self:
        return replace(self, **{name: float(value) for name, value in zip(names, np.exp(logs), strict=True)})

    def refitted(
        self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray, counts: np.ndarray, calibrate: bool = True
    ) -> Self:
        """The most probable fields, given each row's leave-one-out prediction."""
        if not (free := self.learned | (self.calibrated if calibrate else {})):
            return self
        low, high, centre, spread = np.array(list(free.values())).T

        def cost(logs: np.ndarray) -> float:
            fit = counts @ self.with_logs(free, logs).evidence(y, mean, variance)
            return float((((logs - np.log(centre)) / spread) ** 2).sum() / 2 - fit)

        start = np.log(np.clip([getattr(self, name) for name in free], low, high))
        options = {"ftol": 1e-6, "maxiter": 30, "eps": 1e-6}
        return self.with_logs(free, optimize.minimize(cost, start, bounds=np.log([low, high]).T, options=options).x)


class Likelihood(Tunable):
    @abstractmethod
    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Tilted: ...

    @abstractmethod
    def sampler_loss(self) -> tuple[losses.Loss, float]:
        """The loss, and the factor that makes it a negative log-likelihood."""

    def evidence(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return self.tilted(y, mean, variance).log_density


@dataclass(frozen=True)
class GaussianNoise(Likelihood):
    scale: float = 0.5

    learned: ClassVar = {"scale": (1e-3, 3, 0.2, 4)}

    def mixture(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances and log weights of Gaussians that add up to the noise."""
        return np.array([self.scale**2]), np.zeros(1)

    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Tilted:
        (variances, log_weights), residual = self.mixture(), np.clip(y - mean, -1e6, 1e6)
        precision = 1 / (variance + variances[:, None])
        logs = log_weights[:, None] + (np.log(precision / (2 * np.pi)) - residual**2 * precision) / 2
        terms = np.exp(logs - logs.max(0))
        shares = terms / terms.sum(0)
        average = (shares * precision).sum(0)
        curvature = average - residual**2 * (shares * (precision - average) ** 2).sum(0)
        return Tilted(logs.max(0) + np.log(terms.sum(0)), residual * average, curvature)

    def sampler_loss(self) -> tuple[losses.Loss, float]:
        return losses.Squared(), self.scale**-2


@dataclass(frozen=True)
class StudentNoise(GaussianNoise):
    df: float = 8.0

    # Gross outliers are screened out, so heavier tails would only let a rough function pass for noise.
    learned: ClassVar = GaussianNoise.learned | {"df": (8, 60, 15, 1.5)}

    def mixture(self) -> tuple[np.ndarray, np.ndarray]:
        """The t distribution is Gaussian with a gamma precision: the trapezoid rule in log precision."""
        shape = self.df / 2
        logs = np.linspace(-12 / shape - 3.5 / np.sqrt(shape), np.log1p(5 / shape + 4 / np.sqrt(shape)), 14)
        return self.scale**2 * np.exp(-logs), special.log_softmax(shape * (logs - np.exp(logs)))

    def sampler_loss(self) -> tuple[losses.Loss, float]:
        return losses.StudentT(self.scale, self.df), 1.0


@dataclass(frozen=True)
class Errors(Tunable):
    """Prediction errors: Student-t, of squared width inflation · latent variance + scale².

    With probability `rate` a target is instead an outlier, spread evenly over a range of width `span`,
    except within about `gap` of the prediction.
    The tails cover a function that is rougher in places, so only gross errors count as outliers.
    """

    span: float
    scale: float = 0.5
    df: float = 8.0
    inflation: float = 1.0
    rate: float = 0.05
    gap: float = 0.1

    calibrated: ClassVar = {
        "scale": (1e-4, 3, 0.2, 4),
        "df": (2.5, 100, 15, 1.5),
        "inflation": (0.05, 6, 1, 0.7),
        "rate": (1e-5, 0.45, 1e-3, 3),
        "gap": (1e-3, 1.5, 0.1, 2),
    }

    def _width(self, variance: Any) -> np.ndarray:
        return np.sqrt(self.inflation * variance + self.scale**2)

    def log_density(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Of an uncorrupted observation."""
        width = self._width(variance) * np.sqrt(self.df)
        return (
            -(self.df + 1) / 2 * np.log1p(((y - mean) / width) ** 2) - np.log(width) - special.betaln(0.5, self.df / 2)
        )

    def _log_joints(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the target and its being ordinary; of the target and its being an outlier."""
        nearness = (self.gap / (np.abs(y - mean) + 1e-12)) ** 2
        flat = self.rate / self.span * (1 + 2.2 * self.gap / self.span)  # what the gap loses is spread over the rest
        return self.log_density(y, mean, variance) + np.log1p(-self.rate), np.log(flat / (1 + nearness**2))

    def evidence(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return np.logaddexp(*self._log_joints(y, mean, variance))

    def trust(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The probability that a row is no outlier."""
        return special.expit(np.subtract(*self._log_joints(y, mean, variance)))

    def conformed(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray, counts: np.ndarray) -> "Errors":
        """Widened, if need be, until 90% intervals hold just over 90% of the leave-one-out errors."""
        weights = counts * (self.trust(y, mean, variance) > 0.1) + 1e-12
        # The hyperparameters have seen every row, so these errors are a little optimistic.
        level = min(0.93, 0.905 + 3 / weights.sum())
        needed = np.quantile(np.abs(y - mean) / self._width(variance), level, weights=weights, method="inverted_cdf")
        factor = float(np.clip(needed / special.stdtrit(self.df, 0.95), 1, 2))
        return replace(self, scale=self.scale * factor, inflation=self.inflation * factor**2)

    def suspicion(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return 1 - replace(self, rate=max(self.rate, LEAST_RATE)).trust(y, mean, variance)

    def moments(self, mean: Any, variance: Any) -> tuple[np.ndarray, np.ndarray]:
        return mean, self._width(variance) * np.sqrt(self.df / (self.df - 2))

    def quantile(self, level: float, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return mean + special.stdtrit(self.df, level) * self._width(variance)


@dataclass(frozen=True)
class Labels(Likelihood):
    """Probit labels ±1, each flipped with probability `flip`."""

    flip: float = 0.03
    gain: float = 1.0

    learned: ClassVar = {"flip": (1e-4, 0.4, 0.01, 1.5)}
    calibrated: ClassVar = {"gain": (0.1, 10, 1, 0.3)}

    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Tilted:
        width = np.sqrt(self.gain**-2 + variance)
        z = y * mean / width
        probability = self.flip + (1 - 2 * self.flip) * special.ndtr(z)
        ratio = (1 - 2 * self.flip) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / probability
        return Tilted(np.log(probability), y * ratio / width, ratio * (z + ratio) / width**2)

    def sampler_loss(self) -> tuple[losses.Loss, float]:
        return losses.FlippedProbit(self.flip), 1.0

    def unflipped(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The probability that the true label is +1."""
        return special.ndtr(mean / np.sqrt(self.gain**-2 + variance))


@dataclass(frozen=True)
class FromLoss(Likelihood):
    """exp(−weight · loss), whether or not that is a likelihood. The latent value is integrated by Laplace's method."""

    loss: losses.Loss
    weight: float = 1.0

    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Tilted:
        counts = self.loss.target == "count"
        # Newton's method cannot overshoot a Poisson mode from above; elsewhere the curvature's bound keeps it safe.
        u = np.maximum(mean, np.log(y + 0.5)) if counts else mean
        for _ in range(15):
            bend = self.weight * (np.exp(u) if counts else self.loss.bounds[1])
            u = u - (u - mean + variance * self.weight * self.loss.derivative(u, y)) / (1 + variance * bend)
        bend = self.weight * np.maximum(self.loss.curvature(u, y), 0)
        slope = -self.weight * self.loss.derivative(u, y)
        log_density = -self.weight * self.loss(u, y) - (u - mean) ** 2 / (2 * variance) - np.log1p(variance * bend) / 2
        return Tilted(log_density, slope, bend / (1 + variance * bend))

    def sampler_loss(self) -> tuple[losses.Loss, float]:
        return self.loss, self.weight


@dataclass(frozen=True)
class Counts(Likelihood):
    """Poisson counts with log-rate `offset` + latent. `extra` latent variance allows for overdispersion."""

    offset: float = 0.0
    extra: float = 1e-8

    calibrated: ClassVar = {"extra": (1e-8, 4, 1e-3, 5)}

    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Tilted:
        result = FromLoss(losses.Poisson()).tilted(y, np.minimum(mean + self.offset, 40), variance + self.extra)
        return result._replace(log_density=result.log_density - special.gammaln(y + 1))

    def sampler_loss(self) -> tuple[losses.Loss, float]:
        return losses.Poisson(), 1.0

    def log_density(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return self.tilted(y, mean, variance).log_density

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rate = np.exp(mean + self.offset + (variance + self.extra) / 2)
        return rate, np.sqrt(rate + rate**2 * np.expm1(variance + self.extra))

    def quantile(self, level: float, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        normals = special.ndtri((np.arange(200) + 0.5) / 200)[:, None]
        rates = np.exp(mean + self.offset + np.sqrt(variance + self.extra) * normals)
        low, high = (np.full(len(mean), -1.0), np.ceil(rates[-1] + 10 * np.sqrt(rates[-1]) + 10).clip(max=2**52))
        while (high - low > 1).any():
            below = special.pdtr(middle := np.ceil((low + high) / 2), rates).mean(0) < level
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return high

    def suspicion(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        flat = LEAST_RATE / (10 + 10 * np.exp(self.offset) + y)
        return flat / (flat + np.exp(self.log_density(y, mean, variance)))
