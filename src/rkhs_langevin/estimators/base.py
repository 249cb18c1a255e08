"""What the regressor and the classifier share: inputs, weights, seeds and feature relevance."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rkhs_langevin.checks import finite_array, whole
from rkhs_langevin.datasets.encoding import Encoder
from rkhs_langevin.errors import ConvergenceWarning, InputError, unknown
from rkhs_langevin.estimators.latent import Latent
from rkhs_langevin.estimators.scaling import Scaler
from rkhs_langevin.estimators.sites import Rows, distinct_rows
from rkhs_langevin.limits import MAX_LANDMARKS, require_memory


class LangevinEstimator(BaseEstimator):
    latents_: list[Latent]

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

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            frame = pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"))
        elif reset or not hasattr(self, "feature_names_in_"):
            frame = validate_data(self, X, reset=reset, skip_check_array=True)
            if frame.empty:
                raise InputError(f"X is empty: its shape is {frame.shape}")
        else:
            return X.rename(columns=str)  # matched by name, in any order
        return frame.set_axis(getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.shape[1])]), axis=1)

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.scaler_.transform(self.encoder_.transform(self._frame(X, reset=False)))

    def _begin_fit(self, X: Any, y: Any, losses: Any) -> tuple[pd.DataFrame, int]:
        """The checked inputs, and the seed."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if self.loss not in losses:
            raise unknown("loss", self.loss, losses)
        if self.n_modes is not None:
            whole("n_modes", self.n_modes, 1, MAX_LANDMARKS)
        frame = self._frame(X, reset=True)
        check_consistent_length(frame, np.asarray(y))
        return frame, int(check_random_state(self.random_state).randint(2**31))

    def _training_rows(
        self, frame: pd.DataFrame, y: np.ndarray, weights: np.ndarray, seed: int
    ) -> tuple[Rows, np.ndarray]:
        """The distinct rows of positive weight, encoded and scaled; and where each of those rows went."""
        used = weights > 0
        frame = frame if used.all() else frame[used]
        self.encoder_ = Encoder.fit(frame, find_ids=hasattr(self, "feature_names_in_"))
        require_memory(40.0 * len(frame) * len(self.encoder_.owners), "the encoded table", "use fewer rows or columns")
        rows, merged = distinct_rows(self.encoder_.transform(frame), y[used], weights[used], seed)
        self.scaler_ = Scaler.fit(rows.inputs, self.encoder_.indicators)
        return rows._replace(inputs=self.scaler_.transform(rows.inputs)), merged

    def _finish_fit(self, scores: np.ndarray, frame: pd.DataFrame, y: np.ndarray, weights: np.ndarray) -> None:
        self.outlier_scores_ = np.empty(len(y))
        self.outlier_scores_[weights > 0] = scores
        if (unused := weights == 0).any():
            self.outlier_scores_[unused] = self._suspicion(
                self.scaler_.transform(self.encoder_.transform(frame[unused])), y[unused]
            )
        if not (diagnostics := self.diagnostics_)["converged"]:
            message = (
                f"the sampler stopped with ESS {diagnostics['ess']:.0f} and R-hat {diagnostics['rhat']:.2f}: "
                "uncertainties are rough"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _suspicion(self, inputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _functions(self, X: Any, n_samples: int, random_state: Any) -> list[np.ndarray]:
        inputs, rng = self._inputs(X), np.random.default_rng(check_random_state(random_state).randint(2**31))
        require_memory(40.0 * len(inputs) ** 2, "a joint draw", "pass fewer rows")
        return [latent.functions(inputs, whole("n_samples", n_samples, 1, 10**6), rng) for latent in self.latents_]


def checked_weights(sample_weight: Any, count: int) -> np.ndarray:
    weights = np.ones(count) if sample_weight is None else finite_array("sample_weight", sample_weight, (count,))
    if weights.min() < 0 or not weights.any():
        raise InputError("sample weights must not be negative, and must not all be zero")
    return weights.astype(float)
