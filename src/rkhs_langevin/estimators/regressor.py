"""Robust kernel regression with honest uncertainty."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, Self, cast, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted
from typing_extensions import override

from rkhs_langevin.errors import InputError
from rkhs_langevin.estimators.base import LangevinEstimator, RandomStateLike
from rkhs_langevin.estimators.gaps import Imputer
from rkhs_langevin.estimators.inputs import EncodedInputs, TableLike, TrainingSet
from rkhs_langevin.estimators.regression_targets import REGRESSION_LOSSES, regression_model
from rkhs_langevin.estimators.scaling import LARGEST_SCALED
from rkhs_langevin.inference.propagation.observations.predictive import NumericPredictive
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.validation import finite_array

NEGLIGIBLE_SCORE = 0.01  # a lower outlier score is not worth the cost of allowing for the row's gaps


class Prediction(NamedTuple):
    """New observations' means and standard deviations, (rows,), and their intervals' ends, (levels, rows)."""

    mean: np.ndarray
    std: np.ndarray
    low: np.ndarray
    high: np.ndarray


class LangevinRegressor(RegressorMixin, LangevinEstimator):
    """Kernel regression that learns its own settings, ignores outliers, and samples its posterior.

    Standard deviations, intervals and densities describe a new, uncorrupted observation. See
    [Your own table](tables.md#from-python) for an example and the method.

    Args:
        loss: "robust", which is Student-t noise with a share of gross outliers; "squared", which is Gaussian noise and
            weighs no row out; the bounded losses "welsch" and "tukey"; or "poisson", for counts.
        n_modes: Kernel modes to keep; by default as many as the data can inform, up to 2,000.
        random_state: A seed or a `RandomState`, for a fit that can be repeated; by default NumPy's global one.
        device: A torch device, such as "cuda", for the large products and the sampler; by default NumPy runs them.
            It applies at once, while the other parameters wait for the next fit.

    Attributes:
        outlier_scores_: Each training row's probability of being an outlier, (rows,), judged from the other rows.
        n_features_in_: The number of columns in the fit.
        feature_names_in_: Their names, if they came in a DataFrame and are all text.
    """

    _stored_name = "regressor"
    _losses = REGRESSION_LOSSES

    # The latent function is fitted to (y − y_centre_) / y_width_.
    y_centre_: float
    y_width_: float

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel and the noise, and sample the posterior. A fit that fails changes nothing.

        It gives a `ConvergenceWarning` if the sampler stops short of the targets in `diagnostics_`.

        Args:
            X: (rows, columns): an array of numbers, or a DataFrame, which may also hold categories, dates and
                durations. Values may be missing.
            y: Finite targets, (rows,). Under "poisson", none may be negative.
            sample_weight: (rows,); by default 1. A weight of 2 means the row twice, and a row of weight 0 is only
                scored.

        Returns:
            This estimator.
        """
        return self._fit_atomically(X, y, sample_weight)

    @overload
    def predict(self, X: TableLike, return_std: Literal[False] = False) -> np.ndarray: ...
    @overload
    def predict(self, X: TableLike, return_std: Literal[True]) -> tuple[np.ndarray, np.ndarray]: ...
    @overload
    def predict(self, X: TableLike, return_std: bool) -> np.ndarray | tuple[np.ndarray, np.ndarray]: ...
    def predict(self, X: TableLike, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The mean of a new observation at each row.

        Args:
            X: (rows, columns). If this and the fit's are DataFrames, columns are matched by name; else by position.
            return_std: Whether to give standard deviations too. They include the noise.

        Returns:
            The means, (rows,); or the means and the standard deviations.
        """
        check_is_fitted(self)
        if self._predictive.additive and not return_std:  # then no variance is needed, which saves most of the work
            features = self._new_inputs(X).features
            return self._unstandardised(self.latents_[0].mean(features, self.device))
        prediction = self.predict_summary(X, levels=[])
        return (prediction.mean, prediction.std) if return_std else prediction.mean

    def predict_interval(self, X: TableLike, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The central interval for a new observation at each row.

        Args:
            X: (rows, columns), as for `predict`.
            level: The probability that an interval holds its observation, between 0 and 1.

        Returns:
            The lower ends and the upper ends, each (rows,).
        """
        prediction = self.predict_summary(X, [level])
        return prediction.low[0], prediction.high[0]

    def predict_summary(self, X: TableLike, levels: Sequence[float] | np.ndarray) -> Prediction:
        """Means, standard deviations and central intervals, in one pass.

        Args:
            X: (rows, columns), as for `predict`.
            levels: The probability that each interval holds its observation, between 0 and 1.

        Returns:
            A named tuple of `mean` and `std`, each (rows,), and `low` and `high`, each (levels, rows).
        """
        for level in levels:
            if not 0 < level < 1:
                raise InputError(f"an interval's level must lie between 0 and 1, not {level!r}")
        latent = self._posterior_at(self._new_inputs(X))
        mean, std = self._predictive.moments(latent)
        low = np.array([self._predictive.quantile((1 - level) / 2, latent) for level in levels])
        high = np.array([self._predictive.quantile((1 + level) / 2, latent) for level in levels])
        return Prediction(
            mean=self._unstandardised(mean),
            std=std * self.y_width_,
            low=self._unstandardised(low),
            high=self._unstandardised(high),
        )

    def log_predictive_density(self, X: TableLike, y: ArrayLike) -> np.ndarray:
        """How likely new targets are, if none is an outlier.

        Args:
            X: (rows, columns), as for `predict`.
            y: Their targets, (rows,).

        Returns:
            Log densities in the units of `y`, (rows,); for counts, log probabilities.
        """
        inputs = self._new_inputs(X)
        targets = self._standardised(finite_array("y", y, (len(inputs.features),)))
        return self._predictive.log_density(targets, self._posterior_at(inputs)) - np.log(self.y_width_)

    def outlier_scores(self, X: TableLike, y: ArrayLike) -> np.ndarray:
        """Score new rows. The training rows' scores are in `outlier_scores_`.

        Args:
            X: (rows, columns), as for `predict`.
            y: Their targets, (rows,).

        Returns:
            The probability that each target is an outlier, (rows,).
        """
        inputs = self._new_inputs(X)
        return self._outlier_probability(inputs, finite_array("y", y, (len(inputs.features),)))

    def sample_functions(self, X: TableLike, n_samples: int = 1, random_state: RandomStateLike = 0) -> np.ndarray:
        """Posterior draws of the mean function, without noise; for counts, of the rate.

        Args:
            X: (rows, columns), as for `predict`. A draw is joint over the rows, so memory grows as rows².
            n_samples: The number of draws.
            random_state: A seed or a `RandomState`; None takes NumPy's global one.

        Returns:
            (rows, n_samples).
        """
        (draws,) = self._joint_draws(X, n_samples, random_state)
        return self._unstandardised(self._predictive.response(draws))

    @override
    def _checked_targets(self, y: ArrayLike) -> np.ndarray:
        return finite_array("y", column_or_1d(y, warn=True), (None,))

    @override
    def _fit_latents(self, training: TrainingSet, seed: int) -> np.ndarray:
        scale, model = regression_model(self.loss, training.rows.y)
        self.y_centre_ = scale.centre
        self.y_width_ = scale.width
        rows = training.rows._replace(y=self._standardised(training.rows.y))
        latent, leave_one_out = self._fit_latent(rows, model, seed)
        self.latents_ = [latent]
        inputs = EncodedInputs(rows.inputs, training.gaps)
        if self._predictive.additive:  # then a squared error is on the scale of the latent variance
            mean, std = self._predictive.moments(leave_one_out)
            excess = (rows.y - mean) ** 2 - std**2
            self.gap_weights_ = Imputer(latent, self.encoder_, self.device).fitted_gap_weights(inputs, excess)
        leave_one_out = self._excuse_gaps(inputs, rows.y, leave_one_out)
        return self._predictive.outlier_probability(rows.y, leave_one_out)

    def _excuse_gaps(self, inputs: EncodedInputs, y: np.ndarray, leave_one_out: Marginals) -> Marginals:
        """A row is no outlier if its gaps explain its miss. Widen such rows' predictions, and recount the outliers."""
        (latent,) = self.latents_
        predictive = self._predictive
        suspect = inputs.gaps.any(1) & (predictive.outlier_probability(y, leave_one_out) > NEGLIGIBLE_SCORE)
        if not suspect.any():
            return leave_one_out
        added = np.zeros(len(y))
        added[suspect] = predictive.as_latent_variance(self._gap_variance(latent, inputs.take(suspect)))
        widened = leave_one_out.widened(added)
        self.latents_ = [replace(latent, predictive=predictive.with_outliers_recounted(y, widened))]
        return widened

    @override
    def _outlier_probability(self, inputs: EncodedInputs, y: np.ndarray) -> np.ndarray:
        return self._predictive.outlier_probability(self._standardised(y), self._posterior_at(inputs))

    @property
    def _predictive(self) -> NumericPredictive:
        return cast(NumericPredictive, self.latents_[0].predictive)

    def _posterior_at(self, inputs: EncodedInputs) -> Marginals:
        return self._marginals(self.latents_[0], inputs)

    def _standardised(self, y: np.ndarray) -> np.ndarray:
        return np.clip((y - self.y_centre_) / self.y_width_, -LARGEST_SCALED, LARGEST_SCALED)

    def _unstandardised(self, values: np.ndarray) -> np.ndarray:
        return values * self.y_width_ + self.y_centre_
