"""Rough estimates of each job's time and memory, made before any data is read.

They change no result. They are generous, since asking too much only delays a job, and asking too little kills it.
"""

from typing import NamedTuple

from rkhs_langevin.pipeline.config import RunConfig
from rkhs_langevin.pipeline.paths import table_path

FLOPS = 5e9  # a cautious speed for one core
FLOAT_MEGABYTES = 8e-6

# Guesses at sizes that only the data or the run can tell.
TABLE_BYTES_PER_ROW = 30  # a narrow table, so that rows are overestimated
GUESSED_ROWS = 2000  # more than any of scikit-learn's tables has
GUESSED_INPUTS = 30
GUESSED_LANDMARKS = 1000  # or twice the modes, as `nystrom` chooses
GUESSED_STEPS = 1000  # the default warm-up, and the default draws, of a fixed-step run
REFERENCE_CHAINS = 24
REFERENCE_DRAWS = 2000
ANNEALING_STEPS = 500  # in each round
HELD_POINTS = 50  # that a chain holds besides its draws

PRODUCT_FLOPS = 4  # for each row and mode: a multiplication and an addition, in each of two products
UPDATE_FLOPS = 50  # for each mode in a step: its noise and its update
EIGENSOLVER_FLOPS = 10  # times the cube of the matrix's size
SAMPLING_COPIES = 4  # of the features and of the draws, which are converted, gathered and saved
ANALYSIS_COPIES = 6  # of a matrix that is factorised, or of draws that are sorted and centred


class JobCost(NamedTuple):
    """On one core, and beyond what every job needs."""

    seconds: float = 0.0
    megabytes: float = 0.0


# These jobs are not counted in operations, but given an allowance for each unit of their size.
COST_PER_DATASET_ROW = JobCost(seconds=1e-4, megabytes=1e-3)
COST_OF_ANY_FIT = JobCost(seconds=600, megabytes=2000)
COST_PER_TABLE_MEGABYTE = JobCost(seconds=10, megabytes=20)
COST_OF_ANY_STUDY = JobCost(megabytes=1000)
COST_PER_EFFORT = JobCost(seconds=10, megabytes=100)


def of_dataset(config: RunConfig) -> JobCost:
    """Reading or generating the rows."""
    return _in_proportion(_rows(config), COST_PER_DATASET_ROW)


def of_nystrom(config: RunConfig) -> JobCost:
    """The eigenpairs of the landmarks' kernel matrix."""
    wanted = config.spectrum.landmarks or max(GUESSED_LANDMARKS, 2 * _modes(config))
    landmarks = min(_rows(config), wanted)
    return JobCost(
        seconds=EIGENSOLVER_FLOPS * landmarks**3 / FLOPS,
        megabytes=ANALYSIS_COPIES * FLOAT_MEGABYTES * landmarks**2,
    )


def of_training(config: RunConfig) -> JobCost:
    """All of a run's chains."""
    train = config.train
    draws = train.draws or GUESSED_STEPS
    steps = draws * train.thin + (train.warmup or GUESSED_STEPS)
    return _of_chains(config, train.chains, steps=steps, points=draws + HELD_POINTS, batch_size=train.batch_size)


def of_minimizing(config: RunConfig) -> JobCost:
    """A search that uses its whole budget."""
    steps = ANNEALING_STEPS * config.minimize.max_rounds
    return _of_chains(config, config.minimize.chains, steps=steps, points=HELD_POINTS)


def of_reference(config: RunConfig) -> JobCost:
    """An exact run that uses its whole budget."""
    return _of_chains(config, REFERENCE_CHAINS, steps=config.reference.max_steps, points=REFERENCE_DRAWS)


def of_measuring(config: RunConfig) -> JobCost:
    """The loss at every draw, and the draws' statistics."""
    draws = config.train.chains * (config.train.draws or GUESSED_STEPS)
    modes = _modes(config)
    return JobCost(
        seconds=PRODUCT_FLOPS * draws * _rows(config) * modes / FLOPS,
        megabytes=_feature_megabytes(config) + ANALYSIS_COPIES * FLOAT_MEGABYTES * draws * modes,
    )


def of_fit(table: str) -> JobCost:
    """An automatic model of the table at this path."""
    megabytes = table_path(table).stat().st_size / 1e6
    return _in_proportion(megabytes, COST_PER_TABLE_MEGABYTE, fixed=COST_OF_ANY_FIT)


def of_study(effort: float) -> JobCost:
    """Any one study."""
    return _in_proportion(effort, COST_PER_EFFORT, fixed=COST_OF_ANY_STUDY)


def _in_proportion(units: float, each: JobCost, fixed: JobCost | None = None) -> JobCost:
    fixed = fixed or JobCost()
    return JobCost(fixed.seconds + each.seconds * units, fixed.megabytes + each.megabytes * units)


def _of_chains(config: RunConfig, chains: int, steps: int, points: int, batch_size: int | None = None) -> JobCost:
    """Each chain takes `steps` and stores `points`."""
    modes = _modes(config)
    flops_per_mode = PRODUCT_FLOPS * (batch_size or _rows(config)) + UPDATE_FLOPS
    return JobCost(
        seconds=chains * steps * modes * flops_per_mode / FLOPS,
        megabytes=_feature_megabytes(config) + SAMPLING_COPIES * FLOAT_MEGABYTES * chains * points * modes,
    )


def _feature_megabytes(config: RunConfig) -> float:
    return SAMPLING_COPIES * FLOAT_MEGABYTES * _rows(config) * _modes(config)


def _rows(config: RunConfig) -> int:
    dataset = config.dataset
    if dataset.file:
        return max(table_path(dataset.file).stat().st_size // TABLE_BYTES_PER_ROW, 1)
    return dataset.rows if dataset.is_synthetic else GUESSED_ROWS


def _modes(config: RunConfig) -> int:
    """The coefficients of one chain."""
    model = config.model
    inputs = config.dataset.dimension if config.dataset.is_synthetic else GUESSED_INPUTS
    if model.kind == "network":
        return model.width * (inputs + 1)
    if model.kind == "tensor":
        return model.rank * inputs * config.spectrum.n_modes
    return config.spectrum.n_modes
