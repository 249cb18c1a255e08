"""The train stage, for all of a run's chains or one job's share of them."""

import math

from rkhs_langevin.inference.sample import sample
from rkhs_langevin.inference.scheme_names import ADAPTIVE_SCHEMES
from rkhs_langevin.pipeline.config import TrainConfig
from rkhs_langevin.pipeline.stages.compute import computing
from rkhs_langevin.pipeline.stages.plugins import load_plugin
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task


def run(task: Task) -> None:
    setup, config = Setup(task), TrainConfig.model_validate(task.settings["train"])
    rows, adaptive = setup.problem.model.n_rows, config.scheme in ADAPTIVE_SCHEMES
    batch_size = None if config.algorithm == "gld" else config.batch_size or max(1, min(32, rows // 2))
    period = config.svrg_period or math.ceil(rows / batch_size) if batch_size and config.algorithm == "svrg" else None
    first, stop = task.settings.get("chains", (0, config.chains))
    with computing(task, config) as where:
        result = sample(
            setup.problem,
            setup.beta,
            scheme=load_plugin(config.scheme) if ":" in config.scheme else config.scheme,
            step_size=config.step_size,
            batch_size=batch_size,
            svrg_period=period,
            chains=stop - first,
            first_chain=first,
            warmup=config.warmup,
            draws=config.draws,
            thin=config.thin,
            trace=not adaptive,
            **where,
        )
    task.save(result, "run")
