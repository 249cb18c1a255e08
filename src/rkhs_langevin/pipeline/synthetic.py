"""Synthetic data on [0, 1]ᵈ with a known truth."""

import numpy as np


def truth(inputs: np.ndarray) -> np.ndarray:
    """A smooth function with a slow wave, a bump and, in several inputs, interactions."""
    terms = np.sin(2 * np.pi * inputs) + np.exp(-((inputs - 0.7) ** 2) / 0.01) - 0.18
    interactions = np.cos(np.pi * inputs[:, :-1]) * np.cos(np.pi * inputs[:, 1:])
    return (terms.sum(1) + interactions.sum(1)) / np.sqrt(inputs.shape[1])


def latent(task: str, inputs: np.ndarray) -> np.ndarray:
    """What a model's output estimates: the mean, the log-odds or the log-rate."""
    return {"regression": 1, "classification": 4, "counts": 1}[task] * truth(inputs) + (task == "counts")


def generate(
    task: str, rows: int, dimension: int, noise: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    inputs = rng.random((rows, dimension))
    u = latent(task, inputs)
    if task == "classification":
        return inputs, np.where(rng.logistic(size=rows) < u, 1.0, -1.0)
    return inputs, rng.poisson(np.exp(u)).astype(float) if task == "counts" else u + noise * rng.standard_normal(rows)


def corrupt(task: str, y: np.ndarray, share: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`y` with a share of its labels flipped, or of its values moved by 3 to 6 sd; and which those are."""
    chosen = rng.permutation(len(y)) < round(share * len(y))
    shift = rng.uniform(3, 6, len(y)) * y.std()
    if task == "regression":
        return np.where(chosen, y + rng.choice([-1, 1], len(y)) * shift, y), chosen
    return np.where(chosen, -y if task == "classification" else y + np.ceil(shift), y), chosen
