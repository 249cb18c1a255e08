"""Kernel classification that tolerates wrong labels."""

from typing import Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from typing_extensions import override

from rkhs_langevin.errors import InputError
from rkhs_langevin.estimators.base import LangevinEstimator, RandomStateLike
from rkhs_langevin.estimators.class_targets import CLASSIFICATION_LOSSES, OneVersusRest, label_model
from rkhs_langevin.estimators.inputs import EncodedInputs, TableLike, TrainingSet
from rkhs_langevin.inference.propagation.observations.labels import NoisyLabels
from rkhs_langevin.inference.propagation.sites import Marginals

MAX_CLASSES = 100  # each costs a fit of its own


class LangevinClassifier(ClassifierMixin, LangevinEstimator):
    """Kernel classification that learns its own settings and the rate of wrong labels, and samples its posterior.

    More than two classes are each fitted against the rest, at that many times the cost. See
    [Your own table](tables.md#from-python) for an example and the method.

    Args:
        loss: "robust", which is probit with a share of flipped labels; "logistic"; or the bounded losses "savage" and
            "sigmoid".
        n_modes: Kernel modes to keep; by default as many as the data can inform, up to 2,000.
        random_state: A seed or a `RandomState`, for a fit that can be repeated; by default NumPy's global one.
        device: A torch device, such as "cuda", for the large products and the sampler; by default NumPy runs them.
            It applies at once, while the other parameters wait for the next fit.

    Attributes:
        classes_: The labels, sorted.
        outlier_scores_: Each training row's probability of a wrong label, (rows,), judged from the other rows.
        n_features_in_: The number of columns in the fit.
        feature_names_in_: Their names, if they came in a DataFrame and are all text.
    """

    _stored_name = "classifier"
    _losses = CLASSIFICATION_LOSSES

    classes_: np.ndarray
    sharpness_: float  # see `OneVersusRest`

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel and the rate of wrong labels, and sample the posterior. A fit that fails changes nothing.

        It gives a `ConvergenceWarning` if the sampler stops short of the targets in `diagnostics_`.

        Args:
            X: (rows, columns): an array of numbers, or a DataFrame, which may also hold categories, dates and
                durations. Values may be missing.
            y: Labels of 2 to 100 classes, (rows,), with none missing.
            sample_weight: (rows,); by default 1. A weight of 2 means the row twice, and a row of weight 0 is only
                scored.

        Returns:
            This estimator.
        """
        return self._fit_atomically(X, y, sample_weight)

    def predict(self, X: TableLike) -> np.ndarray:
        """The most probable class of each row.

        Args:
            X: (rows, columns). If this and the fit's are DataFrames, columns are matched by name; else by position.

        Returns:
            Labels from `classes_`, (rows,).
        """
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The probabilities of the label that a new row would be given.

        Wrong labels are included, so these stay away from 0 and 1 when training labels are often wrong.

        Args:
            X: (rows, columns), as for `predict`.

        Returns:
            (rows, classes), in the order of `classes_`.
        """
        latents = self._posteriors_at(self._new_inputs(X))
        return self._one_versus_rest.probabilities(latents)

    def outlier_scores(self, X: TableLike, y: ArrayLike) -> np.ndarray:
        """Score new rows. The training rows' scores are in `outlier_scores_`.

        Args:
            X: (rows, columns), as for `predict`.
            y: Their labels, (rows,).

        Returns:
            The probability that each label is wrong, (rows,); 1 for a label that is not in `classes_`.
        """
        inputs = self._new_inputs(X)
        return self._outlier_probability(inputs, pd.Index(self.classes_).get_indexer(column_or_1d(y)))

    def sample_functions(self, X: TableLike, n_samples: int = 1, random_state: RandomStateLike = 0) -> np.ndarray:
        """Posterior draws of the class probabilities.

        Args:
            X: (rows, columns), as for `predict`. A draw is joint over the rows, so memory grows as rows².
            n_samples: The number of draws.
            random_state: A seed or a `RandomState`; None takes NumPy's global one.

        Returns:
            (rows, classes, n_samples).
        """
        draws = self._joint_draws(X, n_samples, random_state)
        known_values = [Marginals(values.ravel(), np.zeros(values.size)) for values in draws]
        probabilities = self._one_versus_rest.probabilities(known_values)
        return probabilities.reshape(-1, n_samples, len(self.classes_)).transpose(0, 2, 1)

    @override
    def _checked_targets(self, y: ArrayLike) -> np.ndarray:
        labels = column_or_1d(y, warn=True)
        if pd.isna(labels).any() or (labels.dtype.kind == "f" and np.isinf(labels).any()):
            raise InputError("y holds NaN, infinity or missing labels")
        check_classification_targets(labels)
        return labels

    @override
    def _encoded_targets(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Set `classes_`, and give each label's position among them."""
        self.classes_, positions = np.unique(y, return_inverse=True)
        count = len(np.unique(positions[weights > 0]))
        if not 2 <= count <= MAX_CLASSES:
            noun = "class" if count == 1 else "classes"
            raise InputError(f"y has {count} {noun}, and classification takes 2 to {MAX_CLASSES}")
        return positions.astype(float)

    @override
    def _fit_latents(self, training: TrainingSet, seed: int) -> np.ndarray:
        rows = training.rows
        classes = rows.y.astype(int)
        model = label_model(self.loss)
        fitted_classes = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        fits = []
        for positive in fitted_classes:
            signs = np.where(classes == positive, 1.0, -1.0)
            fits.append(self._fit_latent(rows._replace(y=signs), model, seed))
        self.latents_ = [fit.latent for fit in fits]
        leave_one_out = [fit.leave_one_out for fit in fits]
        unsharpened = OneVersusRest(self._label_models)
        self.sharpness_ = unsharpened.best_sharpness(leave_one_out, classes, rows.evidence_weights)
        return self._one_versus_rest.wrong_label_probability(leave_one_out, classes)

    @override
    def _outlier_probability(self, inputs: EncodedInputs, y: np.ndarray) -> np.ndarray:
        classes = y.astype(int)  # −1 for a label that training did not have
        wrong = self._one_versus_rest.wrong_label_probability(self._posteriors_at(inputs), classes)
        return np.where(classes < 0, 1.0, wrong)

    @property
    def _label_models(self) -> list[NoisyLabels]:
        return [cast(NoisyLabels, latent.predictive) for latent in self.latents_]

    @property
    def _one_versus_rest(self) -> OneVersusRest:
        return OneVersusRest(self._label_models, self.sharpness_)

    def _posteriors_at(self, inputs: EncodedInputs) -> list[Marginals]:
        return [self._marginals(latent, inputs) for latent in self.latents_]
