"""Kernel classification that tolerates wrong labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from rkhs_langevin.errors import InputError
from rkhs_langevin.estimators.base import LangevinEstimator, Moments, checked_weights
from rkhs_langevin.estimators.gaps import Inputs
from rkhs_langevin.estimators.latent import Recipe, fit_latent
from rkhs_langevin.inference.propagation.observations import LEAST_RATE, FromLoss, Labels
from rkhs_langevin.likelihoods import losses

MAX_CLASSES = 100


def _bounded(loss: losses.Loss) -> Any:
    """A bounded loss, weighted so that a wrong label costs what it does under the learned flip rate."""
    return lambda labels: FromLoss(loss, float(np.clip(-special.logit(labels.flip), 2, 6)))


SUBSTITUTES = {
    "savage": _bounded(losses.Savage()),
    "sigmoid": _bounded(losses.Sigmoid()),
    "logistic": lambda _: FromLoss(losses.Logistic()),
}


class LangevinClassifier(ClassifierMixin, LangevinEstimator):
    """Kernel classification that learns its own settings and the rate of wrong labels, and samples its posterior.

    loss: "robust" (probit, with flipped labels), "logistic", "savage" or "sigmoid".
    n_modes: kernel modes to keep; by default as many as the data can inform.
    device: "cuda" runs the large products and the sampler on a GPU, through torch.

    Several classes are each fitted against the rest. After `fit`, `outlier_scores_` holds each training
    row's probability of carrying a wrong label.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LangevinClassifier":
        return self._fit_whole(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        frame, seed = self._begin_fit(X, y, ["robust", *SUBSTITUTES])
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
            raise InputError("y holds NaN, infinity or missing labels")
        check_classification_targets(y)
        weights = checked_weights(sample_weight, len(y))
        self.classes_, codes = np.unique(y, return_inverse=True)
        if not 2 <= (count := len(np.unique(codes[weights > 0]))) <= MAX_CLASSES:
            raise InputError(f"y has {count} class{'es' * (count > 1)}, and classification takes 2 to {MAX_CLASSES}")
        rows, merged, _ = self._training_rows(frame, codes.astype(float), weights, seed)
        recipe = Recipe(Labels(), substitute=SUBSTITUTES.get(self.loss))
        fits = [
            fit_latent(rows._replace(y=np.where(rows.y == code, 1.0, -1.0)), recipe, self.n_modes, seed, self.device)
            for code in ([1] if len(self.classes_) == 2 else range(len(self.classes_)))
        ]
        self.latents_, self.sharpness_ = [fit[0] for fit in fits], 1.0
        left_out, given = [fit[1:] for fit in fits], rows.y.astype(int)
        if len(fits) > 1:
            self._calibrate(left_out, given, rows.counts)
        self._finish_fit(self._wrongness(left_out, given)[merged], frame, codes, weights)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities of the label that a new row would be given, wrong labels included."""
        return self._probabilities(self._moments(self._inputs(X)))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def outlier_scores(self, X: Any, y: Any) -> np.ndarray:
        """The probability that each new row's label is wrong; 1 for a label not seen in training."""
        return self._suspicion(self._inputs(X), pd.Index(self.classes_).get_indexer(column_or_1d(y)))

    def sample_functions(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Posterior draws of the class probabilities: (rows, classes, n_samples)."""
        draws = self._functions(X, n_samples, random_state)
        flat = self._probabilities([(values.ravel(), np.zeros(values.size)) for values in draws])
        return flat.reshape(-1, n_samples, len(self.classes_)).transpose(0, 2, 1)

    def _probabilities(self, moments: Moments, flipped: bool = True) -> np.ndarray:
        flips = np.array([latent.outcome.flip if flipped else 1e-12 for latent in self.latents_])
        each = np.column_stack(
            [latent.outcome.unflipped(*pair) for latent, pair in zip(self.latents_, moments, strict=True)]
        )
        each = flips + (1 - 2 * flips) * each
        return special.softmax(
            self.sharpness_ * np.log(np.hstack([1 - each, each]) if len(moments) == 1 else each), axis=1
        )

    def _calibrate(self, left_out: Moments, given: np.ndarray, counts: np.ndarray) -> None:
        """Probabilities fitted one class at a time need not be calibrated once normalised; a power mends that."""
        logs = np.log(self._probabilities(left_out))

        def cost(log_power: float) -> float:
            return (
                2 * log_power**2
                - counts @ special.log_softmax(np.exp(log_power) * logs, axis=1)[np.arange(len(given)), given]
            )

        self.sharpness_ = float(np.exp(optimize.minimize_scalar(cost, bounds=(-1, 1.5)).x))

    def _suspicion(self, inputs: Inputs, y: np.ndarray) -> np.ndarray:
        return np.where(y < 0, 1.0, self._wrongness(self._moments(inputs), y))

    def _wrongness(self, moments: Moments, given: np.ndarray) -> np.ndarray:
        right = self._probabilities(moments, flipped=False)[np.arange(len(given)), given]
        rate = np.clip(sum(latent.outcome.flip for latent in self.latents_) / min(len(moments), 2), LEAST_RATE, 0.45)
        wrong = rate * (1 - right) / (len(self.classes_) - 1)
        return wrong / (wrong + (1 - rate) * right)
