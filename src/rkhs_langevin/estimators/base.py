"""What the regressor and the classifier share: the course of a fit, and their latent functions' posterior."""

import copy
import warnings
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Self, TypeAlias, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, check_random_state

from rkhs_langevin.errors import ConvergenceWarning, InputError, unknown
from rkhs_langevin.estimators.gaps import Imputer, unfitted_gap_weights
from rkhs_langevin.estimators.inputs import EncodedInputs, TableEstimator, TableLike, TrainingSet
from rkhs_langevin.estimators.sampling import sample_coefficients
from rkhs_langevin.inference.convergence import Diagnostics, Verdict
from rkhs_langevin.inference.propagation.devices import backend_on
from rkhs_langevin.inference.propagation.fit import LatentFit, TargetModel, fit_latent
from rkhs_langevin.inference.propagation.latent import LatentFunction
from rkhs_langevin.inference.propagation.observations.base import Observations
from rkhs_langevin.inference.propagation.rows import TrainingRows
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.limits import MAX_LANDMARKS, require_memory
from rkhs_langevin.validation import row_weights, whole

RandomStateLike: TypeAlias = int | np.random.RandomState | None
MAX_FUNCTION_DRAWS = 10**6  # far more than the posterior has distinct draws
BYTES_PER_COVARIANCE = 40.0  # for each pair of rows in a joint draw: room for five matrices in float64


class FittedParameters(TypedDict):
    """The parameters as they were at the fit, whatever `set_params` did later."""

    loss: str
    n_modes: int | None
    random_state: RandomStateLike


class LangevinEstimator(TableEstimator):
    """Predictions depend on what `fit` learned and, of the parameters, only on `device`."""

    _stored_name: ClassVar[str]  # in a model file
    _losses: ClassVar[Sequence[str]]

    latents_: list[LatentFunction]
    fitted_parameters_: FittedParameters
    gap_weights_: np.ndarray  # for each used column, a factor on the variance that its unknown values add
    outlier_scores_: np.ndarray

    def __init__(
        self,
        loss: str = "robust",
        n_modes: int | None = None,
        random_state: RandomStateLike = None,
        device: str | None = None,
    ) -> None:
        self.loss = loss
        self.n_modes = n_modes
        self.random_state = random_state
        self.device = device

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "latents_")

    @property
    def relevance_(self) -> pd.Series:
        """How much each used column matters, by its name and largest first.

        It is the column's share of the squared distance, in length scales, between training rows.
        """
        shares = np.mean([_feature_shares(latent) for latent in self.latents_], axis=0)
        owners = self.encoder_.owners
        names = [column.name for column in self.encoder_.columns]
        by_column = np.bincount(owners, weights=shares[: len(owners)], minlength=len(names))
        return pd.Series(by_column, index=names).sort_values(ascending=False)

    @property
    def diagnostics_(self) -> dict[str, float]:
        """How well the posterior was sampled.

        It has the [verdict's figures](schemes.md#what-converged-means), each the worst over the latent functions:
        `converged` (1 or 0), `ess`, `rhat`, `target_ess`, `target_rhat` and the others. `modes` is the most modes that
        any function has.
        """
        modes = max(latent.draws.shape[1] for latent in self.latents_)
        figures = self._verdict().attrs() | {"modes": modes}
        return {name: float(value) for name, value in figures.items()}

    def _verdict(self) -> Verdict:
        """On the worst of the latent functions' runs, which all had the same thresholds."""
        worst = Diagnostics.worst_of(latent.verdict.diagnostics for latent in self.latents_)
        return Verdict(worst, self.latents_[0].verdict.thresholds)

    def _fit_atomically(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        """Fit a copy and then take its state, so that a fit that fails changes nothing."""
        trial = copy.copy(self)
        trial.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        trial._fit(X, y, sample_weight)
        verdict = trial._verdict()
        if not verdict.converged:
            message = f"uncertainties are rough, since the sampler did not converge: {verdict.explained()}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.__dict__ = trial.__dict__
        return self

    def _fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        self.fitted_parameters_ = self._checked_parameters()
        frame = self._fit_columns(X)
        check_consistent_length(frame, np.asarray(y))
        seed = _seed_from(self.random_state)
        targets = self._checked_targets(y)
        weights = row_weights("sample_weight", sample_weight, len(targets)).astype(float)
        if not weights.any():
            raise InputError("sample_weight must not be zero in every row")
        targets = self._encoded_targets(targets, weights)
        training = self._fit_encoding(frame, targets, weights, seed)
        self.gap_weights_ = unfitted_gap_weights(self.encoder_)

        scores = self._fit_latents(training, seed)

        used = weights > 0
        self.outlier_scores_ = np.empty(len(targets))
        self.outlier_scores_[used] = scores[training.positions]
        if not used.all():
            self.outlier_scores_[~used] = self._outlier_probability(self._encoded(frame[~used]), targets[~used])

    def _checked_parameters(self) -> FittedParameters:
        if self.loss not in self._losses:
            raise unknown("loss", self.loss, self._losses)
        if self.n_modes is not None:
            whole("n_modes", self.n_modes, 1, MAX_LANDMARKS)
        return FittedParameters(loss=self.loss, n_modes=self.n_modes, random_state=self.random_state)

    def _checked_targets(self, y: ArrayLike) -> np.ndarray:
        """`y` as a vector, if this estimator can be fitted to it."""
        raise NotImplementedError

    def _encoded_targets(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The checked training targets as floats."""
        return y.astype(float)

    def _fit_latents(self, training: TrainingSet, seed: int) -> np.ndarray:
        """Set `latents_`. Returns each distinct row's outlier probability, from its leave-one-out prediction."""
        raise NotImplementedError

    def _outlier_probability(self, inputs: EncodedInputs, y: np.ndarray) -> np.ndarray:
        """For rows that the fit has not seen, with encoded targets."""
        raise NotImplementedError

    def _fit_latent(self, rows: TrainingRows, model: TargetModel[Observations], seed: int) -> LatentFit:
        sampler = partial(sample_coefficients, seed=seed, device=self.device)
        backend = backend_on(self.device)
        return fit_latent(rows, model, n_modes=self.n_modes, seed=seed, backend=backend, sampler=sampler)

    def _gap_variance(self, latent: LatentFunction, inputs: EncodedInputs) -> np.ndarray:
        return Imputer(latent, self.encoder_, self.device).gap_variance(inputs, self.gap_weights_)

    def _marginals(self, latent: LatentFunction, inputs: EncodedInputs) -> Marginals:
        """A latent function's posterior at each row, widened for the row's gaps."""
        added = latent.predictive.as_latent_variance(self._gap_variance(latent, inputs))
        return latent.marginals(inputs.features, self.device).widened(added)

    def _joint_draws(self, X: TableLike, n_samples: int, random_state: RandomStateLike) -> list[np.ndarray]:
        """For each latent function, draws (rows, n_samples) of its values."""
        inputs = self._new_inputs(X)
        count = whole("n_samples", n_samples, 1, MAX_FUNCTION_DRAWS)
        rng = np.random.default_rng(_seed_from(random_state))
        require_memory(BYTES_PER_COVARIANCE * len(inputs.features) ** 2, "a joint draw", "pass fewer rows")
        draws = [latent.joint_draws(inputs.features, count, rng) for latent in self.latents_]
        for latent, values in zip(self.latents_, draws, strict=True):
            values += np.sqrt(self._gap_variance(latent, inputs))[:, None] * rng.standard_normal(values.shape)
        return draws


def _seed_from(random_state: RandomStateLike) -> int:
    return int(check_random_state(random_state).randint(2**31))


def _feature_shares(latent: LatentFunction) -> np.ndarray:
    spread = latent.basis.landmarks.var(0) / latent.prior.length_scales**2 + 1e-300
    return spread / spread.sum()
