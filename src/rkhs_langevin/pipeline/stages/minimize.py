"""The minimize stage: x̃, the other minima of F, and the least value of L."""

import xarray as xr

from rkhs_langevin.inference.minimize import minimize
from rkhs_langevin.pipeline.sections.compute import MinimizeConfig
from rkhs_langevin.pipeline.stages.compute import computing
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.theory.minimisers import follow_to_no_ridge


def run(task: Task) -> None:
    """Write a `minimum` file, which is empty if the objective is stochastic."""
    problem = Setup(task).problem
    config = MinimizeConfig.model_validate(task.settings["minimize"])
    if problem.model.stochastic:
        task.save(xr.Dataset(), "minimum", seed=config.seed, skipped="the objective is stochastic")
        return
    with computing(task, config) as compute:
        best = minimize(
            problem, chains=config.chains, patience=config.patience, max_rounds=config.max_rounds, **compute
        )
    unregularised = follow_to_no_ridge(problem, best.x)
    task.save(
        best.minima,
        "minimum",
        settled=int(best.settled),
        least_loss=unregularised.least_loss,
        minimiser_norm=unregularised.norm,
    )
