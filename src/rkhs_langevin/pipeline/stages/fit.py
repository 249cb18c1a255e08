"""An automatic experiment: the estimators learn every setting from a table."""

from pathlib import Path

from rkhs_langevin.pipeline.config import DatasetConfig
from rkhs_langevin.pipeline.fitting import FitRequest, fit_table
from rkhs_langevin.pipeline.stages.task import Task


def run(task: Task) -> None:
    config = DatasetConfig.model_validate(task.settings["dataset"])
    request = FitRequest(
        Path(task.inputs["table"]), str(config.target), config, config.task, config.seed % 2**32, config.test_share
    )
    fit_table(request, task.output, config=task.settings)
