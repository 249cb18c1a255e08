"""Synthetic data on [0, 1]ᵈ with a known truth."""

import numpy as np

from rkhs_langevin.likelihoods.losses import Likelihood, Logistic, Poisson, Squared
from rkhs_langevin.pipeline.sections.dataset import LearningTask

TASK_LIKELIHOODS: dict[LearningTask, Likelihood] = {
    "regression": Squared(),
    "classification": Logistic(),
    "counts": Poisson(),
}

# A narrow bump, which the leading modes alone cannot fit.
BUMP_CENTRE = 0.7
BUMP_SQUARED_WIDTH = 0.01
BUMP_AREA = 0.18  # √(0.01π), which is subtracted so that the truth has a mean near zero
LOG_ODDS_SCALE = 4  # so that most labels are nearly certain
MEAN_LOG_RATE = 1  # so that most counts are above zero
OUTLIER_SHIFTS = (3, 6)  # the least and the most, in sd of the targets: well clear of the noise


def truth(inputs: np.ndarray) -> np.ndarray:
    """A smooth function with a slow wave, a bump and, in several inputs, interactions."""
    wave = np.sin(2 * np.pi * inputs)
    bump = np.exp(-((inputs - BUMP_CENTRE) ** 2) / BUMP_SQUARED_WIDTH)
    main_effects = wave + bump - BUMP_AREA
    interactions = np.cos(np.pi * inputs[:, :-1]) * np.cos(np.pi * inputs[:, 1:])
    return (main_effects.sum(1) + interactions.sum(1)) / np.sqrt(inputs.shape[1])


def latent(task: LearningTask, inputs: np.ndarray) -> np.ndarray:
    """What a model's output estimates: the mean, the log-odds or the log-rate."""
    if task == "classification":
        return LOG_ODDS_SCALE * truth(inputs)
    if task == "counts":
        return truth(inputs) + MEAN_LOG_RATE
    return truth(inputs)


def response(task: LearningTask, inputs: np.ndarray) -> np.ndarray:
    """What a model's prediction estimates: the mean, the probability of +1 or the rate."""
    return TASK_LIKELIHOODS[task].response(latent(task, inputs))


def draw_targets(task: LearningTask, inputs: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """A random target for each row. Only regression has `noise`, its sd."""
    u = latent(task, inputs)
    if task == "regression":  # the squared loss's own draws have an sd of 1
        return u + noise * rng.standard_normal(len(u))
    return TASK_LIKELIHOODS[task].draw(u, rng)


def corrupt(task: LearningTask, y: np.ndarray, share: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`y` with a share of its labels flipped, or of its values moved far; and which those are."""
    chosen = rng.permutation(len(y)) < round(share * len(y))
    shift = rng.uniform(*OUTLIER_SHIFTS, size=len(y)) * y.std()
    if task == "classification":
        wrong = -y
    elif task == "counts":
        wrong = y + np.ceil(shift)
    else:
        wrong = y + rng.choice([-1, 1], len(y)) * shift
    return np.where(chosen, wrong, y), chosen
