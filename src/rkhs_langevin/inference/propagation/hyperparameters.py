"""The search for the amplitude, length scales and noise: their most probable values under weak priors."""

from dataclasses import dataclass
from typing import Generic

import numpy as np

from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.inference.propagation.evidence import EvidenceBlock
from rkhs_langevin.inference.propagation.observations.base import ObservationModel, Observations
from rkhs_langevin.inference.propagation.observations.residuals import ResidualModel
from rkhs_langevin.inference.propagation.prior import MaternPrior
from rkhs_langevin.inference.propagation.rows import TrainingRows
from rkhs_langevin.inference.propagation.rprop import Rprop
from rkhs_langevin.inference.propagation.sites import Sites

# A block costs the cube of its rows, so a large table gives a few blocks of its leading rows, taken as independent.
ONE_BLOCK_TABLE = 1100  # rows at most
TWO_BLOCK_TABLE = 5000
MOST_EVIDENCE_BLOCKS = 4
EVIDENCE_BLOCK_ROWS = 800
MOST_SEARCH_STEPS = 60  # bounds the time; enough to cross any of the ranges at Rprop's largest step

# Features and targets are standardised, so these bounds run from negligible to as good as infinite.
LEAST_AMPLITUDE = 0.01
MOST_AMPLITUDE = 100
LEAST_LENGTH_SCALE = 0.01
MOST_LENGTH_SCALE = 1e4
# Weak priors, which decide only where the rows say little: one sd is a factor of 4.5.
LOG_AMPLITUDE_SD = 1.5
MEAN_LOG_LENGTH_SCALE_SD = 1.5


@dataclass(frozen=True)
class SearchResult(Generic[Observations]):
    """The hyperparameters, and the sites of the leading rows, which the search used."""

    prior: MaternPrior
    observations: Observations
    outlier_model: ResidualModel | None
    sites: Sites


class SearchSpace:
    """The vector that is searched: the logs of the amplitude, then of the length scales, then of the learned fields."""

    def __init__(self, n_features: int, observations: ObservationModel) -> None:
        self.n_features = n_features
        self.lengths = slice(1, 1 + n_features)
        self.fields = slice(1 + n_features, None)
        self.hyperpriors = list(observations.learned_fields.values())
        self.length_scale_spread = observations.length_scale_spread
        self.typical_log_length = np.log(n_features) / 2  # distances between rows grow as √features
        first_fields = np.log(observations.values(observations.learned_fields))
        self.start = self._vector(0.0, self.typical_log_length, first_fields)
        self.low = np.log(self._vector(LEAST_AMPLITUDE, LEAST_LENGTH_SCALE, [each.low for each in self.hyperpriors]))
        self.high = np.log(self._vector(MOST_AMPLITUDE, MOST_LENGTH_SCALE, [each.high for each in self.hyperpriors]))

    def prior_at(self, logs: np.ndarray) -> MaternPrior:
        """The kernel that the vector `logs` stands for."""
        return MaternPrior(float(np.exp(logs[0])), np.exp(logs[self.lengths]))

    def penalty_gradient(self, logs: np.ndarray) -> np.ndarray:
        """Of minus the log prior. The length scales are drawn towards their mean, and that towards a typical one."""
        mean_length = logs[self.lengths].mean()
        from_mean = (logs[self.lengths] - mean_length) / self.length_scale_spread**2
        from_typical = (mean_length - self.typical_log_length) / MEAN_LOG_LENGTH_SCALE_SD**2 / self.n_features
        medians = np.array([each.median for each in self.hyperpriors])
        log_sds = np.array([each.log_sd for each in self.hyperpriors])
        by_fields = (logs[self.fields] - np.log(medians)) / log_sds**2
        return np.concatenate([[logs[0] / LOG_AMPLITUDE_SD**2], from_mean + from_typical, by_fields])

    def _vector(self, amplitude: float, length_scale: float, fields: np.ndarray | list[float]) -> np.ndarray:
        return np.concatenate([[amplitude], np.full(self.n_features, length_scale), fields])


def search_hyperparameters(
    rows: TrainingRows, observations: Observations, outlier_model: ResidualModel | None
) -> SearchResult[Observations]:
    """Step the hyperparameters and the sites in turn. An `outlier_model` weighs gross outliers out."""
    blocks = [EvidenceBlock(rows.take(index), observations, outlier_model) for index in _block_indices(len(rows.y))]
    space = SearchSpace(rows.inputs.shape[1], observations)
    rprop = Rprop(space.start, space.low, space.high)
    for _ in range(MOST_SEARCH_STEPS):
        gradient = _evidence_gradient(blocks, space.prior_at(rprop.position), observations)
        rprop.ascend(gradient - space.penalty_gradient(rprop.position))
        observations = observations.with_logs(observations.learned_fields, rprop.position[space.fields])
        if rprop.settled:
            break
    sites = Sites(
        precision=np.concatenate([block.sites.precision for block in blocks]),
        shift=np.concatenate([block.sites.shift for block in blocks]),
    )
    return SearchResult(space.prior_at(rprop.position), observations, blocks[0].outlier_model, sites)


def _block_indices(n_rows: int) -> list[np.ndarray]:
    if n_rows <= ONE_BLOCK_TABLE:
        return [np.arange(n_rows)]
    n_blocks = 2 if n_rows <= TWO_BLOCK_TABLE else MOST_EVIDENCE_BLOCKS
    used = min(n_rows, n_blocks * EVIDENCE_BLOCK_ROWS)
    return np.array_split(np.arange(used), n_blocks)


def _evidence_gradient(blocks: list[EvidenceBlock], prior: MaternPrior, observations: ObservationModel) -> np.ndarray:
    """The sum over the blocks, which threads share."""
    gradients = [np.empty(0) for _ in blocks]

    def compute(share: slice) -> None:
        gradients[share] = [block.gradient(prior, observations) for block in blocks[share]]

    in_shares(compute, len(blocks), work=np.inf)
    return np.sum(gradients, axis=0)
