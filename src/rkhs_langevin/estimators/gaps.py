"""How much less certain a prediction is when its inputs have gaps: missing values, or unknown categories.

The prediction is made with a stand-in for each unknown value. Its variance grows by how far the prediction moves, in
mean square, when those values are taken instead from donors: the training rows that are most like it in the known ones.
"""

from dataclasses import dataclass

import numpy as np

from rkhs_langevin.estimators.inputs import EncodedInputs
from rkhs_langevin.inference.propagation.latent import LatentFunction
from rkhs_langevin.tables.encoding import Encoder

DONORS = 32  # training rows; this many give a standard deviation to about a tenth
IMPUTATION_BLOCK_ROWS = 256  # each becomes `DONORS` rows, and has a distance to every landmark
GAP_WEIGHT_ROWS = 100  # for each column; they give its weight to about a seventh
FULL_WEIGHT_SHARE = 0.5  # of the spread; if a few rows bear out this much, the rest is missing by chance
LARGEST_SQUARED_MISS = 9  # in units of the spread, so 3 sd; with no limit, one outlier would set the weight
DONOR_GAP_PENALTY = 1e6  # a squared distance beyond any other, for a donor that lacks the wanted value itself


def unfitted_gap_weights(encoder: Encoder) -> np.ndarray:
    """1 for each column; but 0 where gaps were common, since the fit has learned what they do to the target."""
    return np.array([not column.flagged for column in encoder.columns], float)


@dataclass(frozen=True)
class Imputer:
    """Fills a row's gaps from donors, to see how much they matter to one latent function."""

    latent: LatentFunction
    encoder: Encoder
    device: str | None

    def gap_variance(self, inputs: EncodedInputs, gap_weights: np.ndarray) -> np.ndarray:
        """The variance to add to each row: its spread, times the largest weight among its unknown columns."""
        variance = (inputs.gaps * gap_weights).max(1, initial=0.0)
        rows = np.flatnonzero(variance)
        if rows.size:
            variance[rows] *= self._spread(inputs.take(rows))
        return variance

    def fitted_gap_weights(self, inputs: EncodedInputs, excess: np.ndarray) -> np.ndarray:
        """For each column, how much of the spread the training rows with a gap there bear out; 1 if they are few.

        `excess` is each row's squared leave-one-out error, less its predicted variance. It is near 0 where a gap itself
        tells the target, or where gaps are so common that the noise already allows for them.
        """
        weights = np.ones(len(self.encoder.columns))
        for index, column in enumerate(self.encoder.columns):
            if not column.flagged:
                continue
            rows = np.flatnonzero(inputs.gaps[:, index])[:GAP_WEIGHT_ROWS]
            spread = self._spread(inputs.take(rows)).mean()
            if spread > 0:
                borne_out = np.minimum(excess[rows], LARGEST_SQUARED_MISS * spread).mean()
                enough = FULL_WEIGHT_SHARE * spread
                weights[index] = np.clip(borne_out, 0, enough) / enough
        return weights

    def _spread(self, inputs: EncodedInputs) -> np.ndarray:
        """The mean square, over each row's donors, of how far its prediction moves."""
        landmarks = self.latent.basis.landmarks  # a random sample of the training rows
        landmark_gaps = _common_gaps(landmarks, self.encoder).astype(float)
        spread = np.empty(len(inputs.features))
        for start in range(0, len(spread), IMPUTATION_BLOCK_ROWS):
            block = slice(start, start + IMPUTATION_BLOCK_ROWS)
            completed = self._completed(inputs.take(block), landmarks, landmark_gaps)
            n_rows, n_donors, n_features = completed.shape
            with_donors = self.latent.mean(completed.reshape(-1, n_features), self.device).reshape(n_rows, n_donors)
            with_stand_ins = self.latent.mean(inputs.features[block], self.device)
            spread[block] = ((with_donors - with_stand_ins[:, None]) ** 2).mean(1)
        return spread

    def _completed(self, inputs: EncodedInputs, landmarks: np.ndarray, landmark_gaps: np.ndarray) -> np.ndarray:
        """Each row with its gaps filled from each of its donors: (rows, donors, features)."""
        n_donors = max(1, min(DONORS, len(landmarks) // 2))
        known = ~inputs.gaps[:, self.encoder.owners]
        # Squared distances over the known features, less a part that is the same for every landmark.
        distances = known @ (landmarks**2).T - 2 * (inputs.features * known) @ landmarks.T
        distances += DONOR_GAP_PENALTY * (inputs.gaps @ landmark_gaps.T)
        nearest = np.argpartition(distances, n_donors - 1, axis=1)[:, :n_donors]
        return np.where(known[:, None], inputs.features[:, None], landmarks[nearest])


def _common_gaps(landmarks: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Where training rows had common gaps, as their marks show: (rows, columns)."""
    marked = landmarks > landmarks.min(0)  # scaling shifts the marks
    owners = encoder.owners
    gaps = np.zeros((len(landmarks), len(encoder.columns)), bool)
    for index, column in enumerate(encoder.columns):
        if column.flagged:
            marks = marked[:, owners == index]
            # A category's gap marks no level. A number's is marked by the feature after its value.
            gaps[:, index] = ~marks.any(1) if column.kind == "category" else marks[:, 1]
    return gaps
