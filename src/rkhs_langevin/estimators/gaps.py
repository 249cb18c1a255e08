"""How much less certain a prediction is when some of its inputs are unknown.

The prediction is made with a stand-in for each unknown value. Its variance grows by how far the prediction moves, in
mean square, when those values are taken instead from the training rows that are most like it in the known ones.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.estimators.latent import Latent
from rkhs_langevin.tables.encoding import Encoder

DONORS = 32  # training rows; this many give a standard deviation to about a tenth
BLOCK_ROWS = 256  # each becomes `DONORS` rows, and has a distance to every landmark
CALIBRATION_ROWS = 100  # for each column; they give its weight to about a seventh
ENOUGH = 0.5  # of the spread; if a few rows bear out this much, the rest is missing by chance and all of it counts
UNKNOWN_TOO = 1e6  # a squared distance beyond any other, for a donor that lacks the wanted value itself


class Inputs(NamedTuple):
    features: np.ndarray  # (rows, features), scaled
    gaps: np.ndarray  # (rows, columns): where a value is unknown

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(self.features[rows], self.gaps[rows])


def gap_variance(
    latent: Latent, inputs: Inputs, encoder: Encoder, weights: np.ndarray, device: str | None
) -> np.ndarray:
    """The variance to add to each row. Of its unknown columns' `weights`, the largest counts."""
    variance = (inputs.gaps * weights).max(1, initial=0.0)
    rows = np.flatnonzero(variance)
    if rows.size:
        variance[rows] *= _spread(latent, inputs.take(rows), encoder, device)
    return variance


def fitted_gap_weights(
    latent: Latent, inputs: Inputs, encoder: Encoder, excess: np.ndarray, device: str | None
) -> np.ndarray:
    """For each column, how much of the spread the training rows with a gap there bear out; 1 if they are few.

    `excess` is each row's squared leave-one-out error, less its predicted variance. It is near 0 where a gap itself
    tells the target, or where gaps are so common that the noise already allows for them.
    """
    weights = np.ones(len(encoder.columns))
    for index, column in enumerate(encoder.columns):
        if not column.flagged:
            continue
        rows = np.flatnonzero(inputs.gaps[:, index])[:CALIBRATION_ROWS]
        spread = _spread(latent, inputs.take(rows), encoder, device).mean()
        if spread > 0:
            # No row may count for more than a miss of 3 standard deviations, or one outlier would set the weight.
            borne_out = np.minimum(excess[rows], 9 * spread).mean()
            weights[index] = np.clip(borne_out, 0, ENOUGH * spread) / (ENOUGH * spread)
    return weights


def _spread(latent: Latent, inputs: Inputs, encoder: Encoder, device: str | None) -> np.ndarray:
    landmarks = latent.basis.landmarks  # a random sample of the training rows
    lacking = _gaps_of(landmarks, encoder).astype(float)
    count = max(1, min(DONORS, len(landmarks) // 2))
    spread = np.empty(len(inputs.features))
    for start in range(0, len(spread), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        features = inputs.features[block]
        unknown = inputs.gaps[block][:, encoder.owners]
        # Squared distances over the known features, less a part that is the same for every landmark.
        distances = ~unknown @ (landmarks**2).T - 2 * (features * ~unknown) @ landmarks.T
        distances += UNKNOWN_TOO * (inputs.gaps[block] @ lacking.T)
        donors = landmarks[np.argpartition(distances, count - 1, axis=1)[:, :count]]
        completed = np.where(unknown[:, None], donors, features[:, None])
        values = latent.mean(completed.reshape(-1, features.shape[1]), device).reshape(len(features), count)
        spread[block] = ((values - latent.mean(features, device)[:, None]) ** 2).mean(1)
    return spread


def _gaps_of(landmarks: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Where training rows had common gaps, as their marks show: (rows, columns)."""
    marked = landmarks > landmarks.min(0)  # scaling shifts the marks
    owners = encoder.owners
    gaps = np.zeros((len(landmarks), len(encoder.columns)), bool)
    for index, column in enumerate(encoder.columns):
        if column.flagged:
            marks = marked[:, owners == index]
            gaps[:, index] = ~marks.any(1) if column.kind == "category" else marks[:, 1]
    return gaps
