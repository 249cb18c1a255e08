"""The training rows, with equal ones merged."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class TrainingRows(NamedTuple):
    """Distinct rows in a random order, so that the leading ones are a sample of them all."""

    inputs: np.ndarray  # (rows, features)
    y: np.ndarray
    weights: np.ndarray  # in the posterior: the sum over a row's copies
    evidence_weights: np.ndarray  # in fitting hyperparameters, where a mere copy tells nothing new

    def take(self, index: slice | np.ndarray) -> "TrainingRows":
        """Some of the rows."""
        return TrainingRows._make(array[index] for array in self)


def distinct_rows(inputs: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int) -> tuple[TrainingRows, np.ndarray]:
    """Merge equal rows, in a shuffled order that does not depend on the given one. Also returns where each went."""
    # Adding 0.0 turns −0.0 into 0.0, which hashes differently.
    input_keys = _row_hashes(pd.DataFrame(inputs + 0.0))
    row_keys = _row_hashes(pd.DataFrame({"inputs": input_keys, "y": y + 0.0, "seed": seed}))
    _, first, positions = np.unique(row_keys, return_index=True, return_inverse=True)
    weights = np.bincount(positions, weights)
    # Inputs that recur with different targets are true replicates, and do tell about the noise.
    replicated = pd.Series(input_keys[first]).duplicated(keep=False).to_numpy()
    evidence_weights = np.where(replicated, weights, np.minimum(weights, 1))
    return TrainingRows(inputs[first], y[first], weights, evidence_weights), positions


def _row_hashes(frame: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()
