"""What each of the regressor's losses stands for: the targets' scale, and their model."""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.inference.propagation.fit import TargetModel
from rkhs_langevin.inference.propagation.observations.counts import PoissonCounts
from rkhs_langevin.inference.propagation.observations.noise import AdditiveNoise, GaussianNoise, StudentNoise
from rkhs_langevin.inference.propagation.observations.residuals import ResidualModel
from rkhs_langevin.inference.propagation.observations.weighted_loss import WeightedLoss
from rkhs_langevin.likelihoods import losses

# In standard deviations of the noise: the scales with 95% efficiency if it is Gaussian.
WELSCH_SCALE = 2.11
TUKEY_SCALE = 4.685
SD_PER_MAD = 1.48  # a Gaussian's standard deviation, over its median absolute deviation
WILD_TARGET = 50  # robust standard deviations beyond which a target is kept from setting the scale
CONSTANT_TARGET_WIDTH = 1e-3  # of its size; equal targets have no spread, and this keeps their units
LEAST_OUTLIER_SPAN = 6.0  # ±3 sd, the range of ordinary targets


class TargetScale(NamedTuple):
    """The targets' centre and width, and their range in units of that width."""

    centre: float
    width: float
    span: float


def _welsch(noise: AdditiveNoise) -> WeightedLoss:
    """Weighted to match the Gaussian's curvature at zero."""
    return WeightedLoss(losses.Welsch(WELSCH_SCALE * noise.scale), weight=WELSCH_SCALE**2)


def _tukey(noise: AdditiveNoise) -> WeightedLoss:
    """Weighted to match the Gaussian's curvature at zero."""
    return WeightedLoss(losses.Tukey(TUKEY_SCALE * noise.scale), weight=TUKEY_SCALE**2 / 6)


# These are no likelihoods, so the hyperparameters are learned under Gaussian noise, which they then replace.
NOISE_SUBSTITUTES = {"welsch": _welsch, "tukey": _tukey}
REGRESSION_LOSSES = ("robust", "squared", "poisson", *NOISE_SUBSTITUTES)


def regression_model(loss: str, y: np.ndarray) -> tuple[TargetScale, TargetModel]:
    """How to standardise these targets under this `loss`, and the model of the standardised ones."""
    if loss == "poisson":
        losses.Poisson().check_targets(y)
        log_mean = float(np.log(y.mean() + 0.5 / len(y)))  # half a count is added, in case all are 0
        return TargetScale(centre=0.0, width=1.0, span=np.inf), TargetModel(PoissonCounts(offset=log_mean))
    is_robust = loss != "squared"
    scale = _target_scale(y, wild=WILD_TARGET if is_robust else np.inf)
    model: TargetModel[AdditiveNoise] = TargetModel(
        observations=StudentNoise() if loss == "robust" else GaussianNoise(),
        residuals=ResidualModel(scale.span),
        downweight_outliers=is_robust,
        substitute=NOISE_SUBSTITUTES.get(loss),
    )
    return scale, model


def _target_scale(y: np.ndarray, wild: float) -> TargetScale:
    """The median; and the standard deviation and range of the targets within `wild` robust sd of it."""
    centre = float(np.median(y))
    distances = np.abs(y - centre)
    if distances.any():
        robust_sd = SD_PER_MAD * np.median(distances[distances > 0])
    else:
        robust_sd = CONSTANT_TARGET_WIDTH * abs(centre) or 1.0
    ordinary = (y - centre)[distances <= wild * robust_sd] / robust_sd
    width = float(robust_sd * (ordinary.std() or 1))
    span = float(np.ptp(ordinary) * robust_sd) / width
    return TargetScale(centre, width, max(span, LEAST_OUTLIER_SPAN))
