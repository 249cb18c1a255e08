"""What the regressor and the classifier share: inputs, weights, seeds and feature relevance."""

import copy
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rkhs_langevin.errors import ConvergenceWarning, InputError, unknown
from rkhs_langevin.estimators.gaps import Inputs, gap_variance
from rkhs_langevin.estimators.latent import Latent
from rkhs_langevin.estimators.scaling import Scaler
from rkhs_langevin.inference.propagation.observations import Errors
from rkhs_langevin.inference.propagation.sites import Rows, distinct_rows
from rkhs_langevin.limits import MAX_LANDMARKS, require_memory
from rkhs_langevin.tables.encoding import Encoder
from rkhs_langevin.tables.reading import Reading
from rkhs_langevin.validation import finite_array, whole

Moments = list[tuple[np.ndarray, np.ndarray]]


class LangevinEstimator(BaseEstimator):
    """Predictions depend on what `fit` learned and, of the parameters, only on `device`."""

    latents_: list[Latent]
    fitted_parameters_: dict[str, Any]  # as they were at the fit, whatever `set_params` did later
    column_names_: list[str]
    by_name_: bool  # whether a DataFrame's columns are matched by name, or by position
    reading_: Reading  # of the training table, if it came from a file
    gap_weights_: np.ndarray  # for each used column, a factor on the variance that its unknown values add

    def __init__(
        self, loss: str = "robust", n_modes: int | None = None, random_state: Any = None, device: str | None = None
    ) -> None:
        self.loss = loss
        self.n_modes = n_modes
        self.random_state = random_state
        self.device = device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "latents_")

    @property
    def relevance_(self) -> pd.Series:
        """Each used column's share of the squared distance, in length scales, between training rows."""
        spreads = [latent.basis.landmarks.var(0) / latent.prior.length_scales**2 + 1e-300 for latent in self.latents_]
        shares = np.mean([spread / spread.sum() for spread in spreads], axis=0)
        owners, names = self.encoder_.owners, [column.name for column in self.encoder_.columns]
        return pd.Series(np.bincount(owners, shares[: len(owners)], len(names)), names).sort_values(ascending=False)

    @property
    def diagnostics_(self) -> dict[str, float]:
        """The sampler's least ESS and greatest R-hat, whether it met its targets, and the modes used."""
        runs = pd.DataFrame([{**latent.diagnostics, "modes": latent.draws.shape[1]} for latent in self.latents_])
        return {
            name: float(column.max() if name in ("rhat", "modes") else column.min()) for name, column in runs.items()
        }

    def _fit_whole(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Fit a copy and then take its state, so that a fit that fails changes nothing."""
        trial = copy.copy(self)
        trial.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        trial._fit(X, y, sample_weight)
        trial.fitted_parameters_ = {"loss": self.loss, "n_modes": self.n_modes, "random_state": self.random_state}
        diagnostics = trial.diagnostics_
        if not diagnostics["converged"]:
            message = (
                f"the sampler stopped with ESS {diagnostics['ess']:.0f} and R-hat {diagnostics['rhat']:.2f}: "
                "uncertainties are rough"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.__dict__ = trial.__dict__
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        raise NotImplementedError

    def _training_frame(self, X: Any) -> pd.DataFrame:
        """The inputs, with text for column names. Those of an array are x0, x1 and so on."""
        self.by_name_ = isinstance(X, pd.DataFrame)
        if self.by_name_:
            frame = _with_text_names(X)
            if frame.empty:
                raise InputError(f"X is empty: its shape is {frame.shape}")
            self.n_features_in_ = frame.shape[1]
            if all(isinstance(name, str) for name in X.columns):  # scikit-learn's rule
                self.feature_names_in_ = np.array(X.columns, object)
        else:
            frame = self._array_frame(X, reset=True).add_prefix("x")
        self.column_names_ = list(frame.columns)
        return frame

    def _frame(self, X: Any) -> pd.DataFrame:
        """New inputs under the names of the training columns."""
        if not isinstance(X, pd.DataFrame):
            return self._array_frame(X, reset=False).set_axis(self.column_names_, axis=1)
        if self.by_name_:
            return _with_text_names(X)
        return validate_data(self, X, reset=False, skip_check_array=True).set_axis(self.column_names_, axis=1)

    def _array_frame(self, X: Any, reset: bool) -> pd.DataFrame:
        return pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"))

    def _inputs(self, X: Any) -> Inputs:
        check_is_fitted(self)
        return self._encoded(self._frame(X))

    def _encoded(self, frame: pd.DataFrame) -> Inputs:
        features, gaps = self.encoder_.encode(frame, self.reading_.missing)
        return Inputs(self.scaler_.transform(features), gaps)

    def _gap_variances(self, inputs: Inputs) -> list[np.ndarray]:
        """For each latent function, the variance that each row's unknown inputs add."""
        return [gap_variance(latent, inputs, self.encoder_, self.gap_weights_, self.device) for latent in self.latents_]

    def _added_variances(self, inputs: Inputs) -> list[np.ndarray]:
        """The same, on the scale of the posterior's variance, which `Errors` will multiply by their inflation."""
        return [
            added / latent.outcome.inflation if isinstance(latent.outcome, Errors) else added
            for latent, added in zip(self.latents_, self._gap_variances(inputs), strict=True)
        ]

    def _moments(self, inputs: Inputs) -> Moments:
        """Each latent function's mean and variance."""
        moments = []
        for latent, added in zip(self.latents_, self._added_variances(inputs), strict=True):
            mean, variance = latent.moments(inputs.features, self.device)
            moments.append((mean, variance + added))
        return moments

    def _begin_fit(self, X: Any, y: Any, losses: Any) -> tuple[pd.DataFrame, int]:
        """The checked inputs, and the seed."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if self.loss not in losses:
            raise unknown("loss", self.loss, losses)
        if self.n_modes is not None:
            whole("n_modes", self.n_modes, 1, MAX_LANDMARKS)
        frame = self._training_frame(X)
        check_consistent_length(frame, np.asarray(y))
        return frame, int(check_random_state(self.random_state).randint(2**31))

    def _training_rows(
        self, frame: pd.DataFrame, y: np.ndarray, weights: np.ndarray, seed: int
    ) -> tuple[Rows, np.ndarray, np.ndarray]:
        """The distinct rows of positive weight, encoded and scaled; where each of those rows went; and their gaps."""
        used = weights > 0
        frame = frame if used.all() else frame[used]
        self.encoder_ = Encoder.fit(frame, find_ids=hasattr(self, "feature_names_in_"))
        self.reading_ = Reading()
        require_memory(40.0 * len(frame) * len(self.encoder_.owners), "the encoded table", "use fewer rows or columns")
        features, gaps = self.encoder_.encode(frame)
        rows, merged = distinct_rows(features, y[used], weights[used], seed)
        distinct_gaps = np.zeros((len(rows.y), gaps.shape[1]), bool)
        distinct_gaps[merged] = gaps
        self.scaler_ = Scaler.fit(rows.inputs, self.encoder_.indicators)
        # Where gaps were common, the fit has learned what they do to the target.
        self.gap_weights_ = np.array([not column.flagged for column in self.encoder_.columns], float)
        return rows._replace(inputs=self.scaler_.transform(rows.inputs)), merged, distinct_gaps

    def _finish_fit(self, scores: np.ndarray, frame: pd.DataFrame, y: np.ndarray, weights: np.ndarray) -> None:
        self.outlier_scores_ = np.empty(len(y))
        self.outlier_scores_[weights > 0] = scores
        if (unused := weights == 0).any():
            self.outlier_scores_[unused] = self._suspicion(self._encoded(frame[unused]), y[unused])

    def _suspicion(self, inputs: Inputs, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _functions(self, X: Any, n_samples: int, random_state: Any) -> list[np.ndarray]:
        inputs = self._inputs(X)
        count = whole("n_samples", n_samples, 1, 10**6)
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        require_memory(40.0 * len(inputs.features) ** 2, "a joint draw", "pass fewer rows")
        draws = [latent.functions(inputs.features, count, rng) for latent in self.latents_]
        for values, added in zip(draws, self._gap_variances(inputs), strict=True):
            values += np.sqrt(added)[:, None] * rng.standard_normal(values.shape)
        return draws


def _with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index([str(name) for name in frame.columns])
    if not names.is_unique:
        raise InputError(f"two columns are named {names[names.duplicated()][0]!r}: rename one")
    return frame.set_axis(names, axis=1)


def checked_weights(sample_weight: Any, count: int) -> np.ndarray:
    weights = np.ones(count) if sample_weight is None else finite_array("sample_weight", sample_weight, (count,))
    if weights.min() < 0 or not weights.any():
        raise InputError("sample weights must not be negative, and must not all be zero")
    return weights.astype(float)
