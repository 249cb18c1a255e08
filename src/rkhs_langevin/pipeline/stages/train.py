"""The train stage, for all of a run's chains or one job's share of them."""

import math

from rkhs_langevin.errors import ignoring_verdicts
from rkhs_langevin.inference.sample import sample
from rkhs_langevin.inference.scheme_names import ADAPTIVE_SCHEMES, SCHEME_NAMES
from rkhs_langevin.pipeline.sections.train import DEFAULT_BATCH_SIZE, TrainConfig
from rkhs_langevin.pipeline.stages.compute import computing
from rkhs_langevin.pipeline.stages.plugins import load_plugin
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task


def run(task: Task) -> None:
    """Write a `run` file."""
    setup = Setup(task)
    config = TrainConfig.model_validate(task.settings["train"])
    rows = setup.problem.model.n_rows
    batch_size = _batch_size(config, rows)
    first_chain, end_chain = task.settings.get("chains", [0, config.chains])
    with computing(task, config) as compute, ignoring_verdicts():  # the measure stage gives the verdict
        result = sample(
            setup.problem,
            setup.beta,
            scheme=config.scheme if config.scheme in SCHEME_NAMES else load_plugin(config.scheme),
            step_size=config.step_size,
            batch_size=batch_size,
            svrg_period=_svrg_period(config, rows, batch_size),
            chains=end_chain - first_chain,
            first_chain=first_chain,
            warmup=config.warmup,
            draws=config.draws,
            thin=config.thin,
            trace=config.scheme not in ADAPTIVE_SCHEMES,
            **compute,
        )
    task.save(result, "run")


def _batch_size(config: TrainConfig, rows: int) -> int | None:
    """By default at most half of the rows, so that even a small dataset's batches are random."""
    if config.algorithm == "gld":
        return None
    return config.batch_size or max(1, min(DEFAULT_BATCH_SIZE, rows // 2))


def _svrg_period(config: TrainConfig, rows: int, batch_size: int | None) -> int | None:
    """By default, the batches between two full gradients cost as much as one of them."""
    if config.algorithm != "svrg" or batch_size is None:
        return None
    return config.svrg_period or math.ceil(rows / batch_size)
