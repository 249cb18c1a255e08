"""The problem that a job's settings and input files describe."""

from typing import Any

import numpy as np

from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods import losses
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.network import NetworkModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.models.rows import RowModel
from rkhs_langevin.models.tensor import TensorModel
from rkhs_langevin.pipeline.config import ModelConfig
from rkhs_langevin.pipeline.stages.plugins import load_plugin, resolve
from rkhs_langevin.pipeline.stages.spectrum import configured, load_spectrum
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.storage.netcdf import load


class Setup:
    def __init__(self, task: Task) -> None:
        self.config = config = ModelConfig.model_validate(task.settings["model"])
        self.spectrum = load_spectrum(task.inputs["spectrum"])
        self.data: Any = None
        if config.objective:
            model = load_plugin(config.objective)(self.spectrum)
            if not isinstance(model, Model):
                raise InputError(f"{config.objective} must return a model, such as rl.Objective(function)")
        else:
            self.data = load(task.inputs["dataset"], "dataset")
            train = ~self.data["test"].values
            model = self.model_at(self.data["inputs"].values[train], self.data["y"].values[train])
        eigenvalues = self.spectrum.eigenvalues
        if isinstance(model, NetworkModel | TensorModel):
            eigenvalues = model.eigenvalues(eigenvalues)
        self.problem = Problem(model, eigenvalues, config.lam, config.lam0)
        self.beta = config.beta or float(model.n_rows or 1)

    def model_at(self, inputs: np.ndarray, y: np.ndarray | None = None) -> RowModel:
        """The model on these rows; without `y`, only for predicting."""
        config, y = self.config, np.ones(len(inputs)) if y is None else y
        loss = resolve(config.loss, losses.BY_NAME)
        loss = configured(loss, config.model_dump()) if isinstance(loss, type) else loss
        if config.kind == "network":
            neuron = np.arange(1, config.width + 1)
            outputs = config.output_scale * -((-1.0) ** neuron) * neuron**-0.6  # o(m^(−½)), as the paper needs
            return NetworkModel(np.column_stack([inputs, np.ones(len(inputs))]), y, outputs, loss)
        if config.kind == "tensor":
            return TensorModel(
                np.stack([self.spectrum.features(z, config.gamma) for z in inputs.T], 1), y, config.rank, loss
            )
        return self.spectrum.model(inputs, y, loss, config.gamma)
