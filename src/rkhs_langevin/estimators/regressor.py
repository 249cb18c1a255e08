"""Robust kernel regression with honest uncertainty."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from rkhs_langevin.errors import InputError
from rkhs_langevin.estimators.base import LangevinEstimator, checked_weights
from rkhs_langevin.estimators.gaps import Inputs, fitted_gap_weights
from rkhs_langevin.estimators.latent import Recipe, fit_latent
from rkhs_langevin.inference.propagation.observations import Counts, Errors, FromLoss, GaussianNoise, StudentNoise
from rkhs_langevin.likelihoods import losses
from rkhs_langevin.validation import finite_array

# Scales with 95% efficiency under Gaussian noise, and weights that match the Gaussian's curvature at zero.
SUBSTITUTES = {
    "welsch": lambda noise: FromLoss(losses.Welsch(2.11 * noise.scale), 2.11**2),
    "tukey": lambda noise: FromLoss(losses.Tukey(4.685 * noise.scale), 4.685**2 / 6),
}
WILD = 50  # robust standard deviations beyond which a target is kept from setting the scale
NEGLIGIBLE_SCORE = 0.01  # a lower outlier score is not worth the cost of allowing for the row's gaps


class Prediction(NamedTuple):
    mean: np.ndarray
    std: np.ndarray
    low: np.ndarray  # (levels, rows)
    high: np.ndarray


class LangevinRegressor(RegressorMixin, LangevinEstimator):
    """Kernel regression that learns its own settings, ignores outliers, and samples its posterior.

    loss: "robust" (Student-t noise with a share of outliers), "squared", "welsch", "tukey", or "poisson" for counts.
    n_modes: kernel modes to keep; by default as many as the data can inform.
    device: "cuda" runs the large products and the sampler on a GPU, through torch.

    After `fit`, `outlier_scores_` holds each training row's probability of being an outlier. Standard
    deviations, intervals and densities describe a new, uncorrupted observation.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LangevinRegressor":
        return self._fit_whole(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        frame, seed = self._begin_fit(X, y, ["robust", "squared", "poisson", *SUBSTITUTES])
        y = finite_array("y", column_or_1d(y, warn=True), (None,)).astype(float)
        weights = checked_weights(sample_weight, len(y))
        rows, merged, gaps = self._training_rows(frame, y, weights, seed)
        recipe = self._recipe(rows.y)
        rows = rows._replace(y=self._standard(rows.y))
        latent, mean, variance = fit_latent(rows, recipe, self.n_modes, seed, self.device)
        self.latents_ = [latent]
        inputs = Inputs(rows.inputs, gaps)
        if isinstance(latent.outcome, Errors):
            excess = (rows.y - mean) ** 2 - latent.outcome.moments(mean, variance)[1] ** 2
            self.gap_weights_ = fitted_gap_weights(latent, inputs, self.encoder_, excess, self.device)
        self._finish_fit(self._training_scores(inputs, rows.y, mean, variance)[merged], frame, y, weights)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        check_is_fitted(self)
        if return_std or isinstance(self.latents_[0].outcome, Counts):
            prediction = self.predict_summary(X, [])
            return prediction[:2] if return_std else prediction.mean
        inputs = self._inputs(X)
        return self._original(self.latents_[0].mean(inputs.features, self.device))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the central interval that holds a new observation with probability `level`."""
        prediction = self.predict_summary(X, [level])
        return prediction.low[0], prediction.high[0]

    def predict_summary(self, X: Any, levels: Any) -> Prediction:
        """Means, standard deviations and intervals, in one pass."""
        if not all(0 < level < 1 for level in levels):
            raise InputError(f"an interval's level must lie between 0 and 1, not {levels[0]!r}")
        (moments,) = self._moments(self._inputs(X))
        outcome = self.latents_[0].outcome
        mean, deviation = outcome.moments(*moments)
        ends = (np.array([outcome.quantile((1 + side * level) / 2, *moments) for level in levels]) for side in (-1, 1))
        return Prediction(self._original(mean), deviation * self.y_width_, *map(self._original, ends))

    def log_predictive_density(self, X: Any, y: Any) -> np.ndarray:
        inputs = self._inputs(X)
        y = finite_array("y", y, (len(inputs.features),))
        (moments,) = self._moments(inputs)
        return self.latents_[0].outcome.log_density(self._standard(y), *moments) - np.log(self.y_width_)

    def outlier_scores(self, X: Any, y: Any) -> np.ndarray:
        """The probability that each new row's target is an outlier."""
        inputs = self._inputs(X)
        return self._suspicion(inputs, finite_array("y", y, (len(inputs.features),)))

    def sample_functions(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Posterior draws (rows, n_samples) of the mean function, without noise."""
        (draws,) = self._functions(X, n_samples, random_state)
        outcome = self.latents_[0].outcome
        return np.exp(draws + outcome.offset) if isinstance(outcome, Counts) else self._original(draws)

    def _training_scores(self, inputs: Inputs, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Outlier scores from leave-one-out predictions. A row is no outlier if its unknown inputs explain the miss."""
        (latent,) = self.latents_
        doubted = inputs.gaps.any(1) & (latent.outcome.suspicion(y, mean, variance) > NEGLIGIBLE_SCORE)
        variance = variance.copy()
        variance[doubted] += self._added_variances(inputs.take(doubted))[0]
        if doubted.any() and isinstance(latent.outcome, Errors):
            # The fit counted such rows among the outliers.
            rate = 1 - latent.outcome.trust(y, mean, variance).mean()
            latent.outcome = replace(latent.outcome, rate=min(float(rate), latent.outcome.rate))
        return latent.outcome.suspicion(y, mean, variance)

    def _suspicion(self, inputs: Inputs, y: np.ndarray) -> np.ndarray:
        (moments,) = self._moments(inputs)
        return self.latents_[0].outcome.suspicion(self._standard(y), *moments)

    def _recipe(self, y: np.ndarray) -> Recipe:
        """Also sets the target's centre and width."""
        if self.loss == "poisson":
            losses.Poisson().check_targets(y)
            self.y_centre_, self.y_width_ = 0.0, 1.0
            return Recipe(Counts(float(np.log(y.mean() + 0.5 / len(y)))))
        self.y_centre_ = float(np.median(y))
        distances = np.abs(y - self.y_centre_)
        typical = 1.48 * np.median(distances[distances > 0]) if distances.any() else 1e-3 * abs(self.y_centre_) or 1.0
        tame = (y - self.y_centre_)[distances <= (np.inf if self.loss == "squared" else WILD * typical)] / typical
        self.y_width_ = float(typical * (tame.std() or 1))
        span = max(float(np.ptp(tame) * typical) / self.y_width_, 6.0)
        noise = StudentNoise() if self.loss == "robust" else GaussianNoise()
        return Recipe(noise, Errors(span), self.loss != "squared", SUBSTITUTES.get(self.loss))

    def _standard(self, y: np.ndarray) -> np.ndarray:
        return np.clip((y - self.y_centre_) / self.y_width_, -1e100, 1e100)

    def _original(self, values: np.ndarray) -> np.ndarray:
        return values * self.y_width_ + self.y_centre_
