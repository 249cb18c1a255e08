"""The reference stage: draws from π by the exact sampler, where no formula gives it."""

import xarray as xr

from rkhs_langevin.errors import ignoring_verdicts
from rkhs_langevin.inference.sample import sample
from rkhs_langevin.pipeline.sections.compute import ReferenceConfig
from rkhs_langevin.pipeline.stages.compute import computing
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task


def run(task: Task) -> None:
    """Write a `run` file, which is empty if the objective is stochastic."""
    setup = Setup(task)
    config = ReferenceConfig.model_validate(task.settings["reference"])
    if setup.problem.model.stochastic:
        task.save(xr.Dataset(), "run", seed=config.seed, skipped="the objective is stochastic")
        return
    with computing(task, config) as compute, ignoring_verdicts():  # the measure stage says so
        result = sample(setup.problem, setup.beta, max_steps=config.max_steps, temper=config.temper, **compute)
    task.save(result, "run")
