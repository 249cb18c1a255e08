"""An automatic experiment: the estimators learn every setting from a table."""

from pathlib import Path

from rkhs_langevin.pipeline.fitting import fit_table
from rkhs_langevin.pipeline.sections.dataset import DatasetConfig
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.pipeline.training_table import FitRequest


def run(task: Task) -> None:
    """Write a `model` file, as `rkhs-langevin fit` does."""
    config = DatasetConfig.model_validate(task.settings["dataset"])
    request = FitRequest(
        table=Path(task.inputs["table"]),
        target=str(config.target),
        options=config,
        task=config.task,
        seed=config.seed % 2**32,  # scikit-learn's seeds have 32 bits
        held_out_share=config.test_share,
    )
    fit_table(request, task.output, config=task.settings)
