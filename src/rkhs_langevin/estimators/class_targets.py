"""What each of the classifier's losses stands for, and how its latent functions give probabilities of classes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, special

from rkhs_langevin.inference.propagation.fit import TargetModel
from rkhs_langevin.inference.propagation.observations.labels import NoisyLabels
from rkhs_langevin.inference.propagation.observations.predictive import LEAST_OUTLIER_RATE
from rkhs_langevin.inference.propagation.observations.weighted_loss import WeightedLoss
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.likelihoods import losses
from rkhs_langevin.likelihoods.losses.flipped_probit import with_flips

# What a wrong label may cost under a bounded loss: with less the labels barely move the prior, and with more the
# posterior grows rugged.
LEAST_LABEL_COST = 2
MOST_LABEL_COST = 6
LOG_SHARPNESS_BOUNDS = (-1, 1.5)  # a correction, and no more: powers from 0.37 to 4.5
LOG_SHARPNESS_SD = 0.5  # of its prior, which keeps it near 1 on few rows
MOST_WRONG_LABELS = 0.45  # wrong labels must be the minority


def _bounded(loss: losses.Loss, labels: NoisyLabels) -> WeightedLoss:
    """A bounded loss, weighted so that a wrong label costs what it does under the learned flip rate."""
    cost = np.clip(-special.logit(labels.flip), LEAST_LABEL_COST, MOST_LABEL_COST)
    return WeightedLoss(loss, weight=float(cost))


def _logistic(labels: NoisyLabels) -> WeightedLoss:
    return WeightedLoss(losses.Logistic())


# The hyperparameters are always learned under the flipped probit, which these then replace.
LABEL_SUBSTITUTES: dict[str, Callable[[NoisyLabels], WeightedLoss]] = {
    "savage": partial(_bounded, losses.Savage()),
    "sigmoid": partial(_bounded, losses.Sigmoid()),
    "logistic": _logistic,
}
CLASSIFICATION_LOSSES = ("robust", *LABEL_SUBSTITUTES)


def label_model(loss: str) -> TargetModel[NoisyLabels]:
    """The model of one class against the rest, under this `loss`."""
    return TargetModel(NoisyLabels(), substitute=LABEL_SUBSTITUTES.get(loss))


@dataclass(frozen=True)
class OneVersusRest:
    """Joins latent functions: one for each class, or for two classes only the second's.

    Probabilities that were fitted one class at a time need not be calibrated once they are normalised. Raising them to
    the power `sharpness` mends that.
    """

    label_models: list[NoisyLabels]
    sharpness: float = 1.0

    def probabilities(self, latents: list[Marginals]) -> np.ndarray:
        """Of the class that each row would be labelled with, rightly or wrongly: (rows, classes)."""
        return self._with_flip_rates(latents, np.array([model.flip for model in self.label_models]))

    def wrong_label_probability(self, latents: list[Marginals], classes: np.ndarray) -> np.ndarray:
        """For rows labelled with these `classes`, taking a wrong label to be any other class alike."""
        true_classes = self._with_flip_rates(latents, 1e-12)  # none, but for a guard on the logarithm
        n_rows, n_classes = true_classes.shape
        agrees = true_classes[np.arange(n_rows), classes]
        rate = self._wrong_label_rate()
        as_wrong = rate * (1 - agrees) / (n_classes - 1)
        return as_wrong / (as_wrong + (1 - rate) * agrees)

    def best_sharpness(self, leave_one_out: list[Marginals], classes: np.ndarray, weights: np.ndarray) -> float:
        """The most probable further power, given the training rows' leave-one-out predictions and `classes`."""
        if len(self.label_models) == 1:
            return 1.0  # nothing was normalised
        logs = np.log(self.probabilities(leave_one_out))
        rows = np.arange(len(classes))

        def cost(log_power: float) -> float:
            sharpened = special.log_softmax(np.exp(log_power) * logs, axis=1)
            return log_power**2 / (2 * LOG_SHARPNESS_SD**2) - weights @ sharpened[rows, classes]

        return float(np.exp(optimize.minimize_scalar(cost, bounds=LOG_SHARPNESS_BOUNDS).x))

    def _with_flip_rates(self, latents: list[Marginals], flips: np.ndarray | float) -> np.ndarray:
        pairs = zip(self.label_models, latents, strict=True)
        unflipped = np.column_stack([model.unflipped_probability(latent) for model, latent in pairs])
        by_class = with_flips(unflipped, flips)
        if len(latents) == 1:
            by_class = np.hstack([1 - by_class, by_class])
        return special.softmax(self.sharpness * np.log(by_class), axis=1)

    def _wrong_label_rate(self) -> float:
        """Among several functions, a wrong label is a flip in two: its own class's, and the true class's."""
        flips_per_label = min(len(self.label_models), 2)
        rate = sum(model.flip for model in self.label_models) / flips_per_label
        return float(np.clip(rate, LEAST_OUTLIER_RATE, MOST_WRONG_LABELS))
