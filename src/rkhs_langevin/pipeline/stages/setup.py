"""The problem that a job's settings and input files describe."""

import numpy as np

from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.network import NetworkModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.models.rows import RowModel
from rkhs_langevin.models.tensor import TensorModel
from rkhs_langevin.pipeline.sections.base import configured
from rkhs_langevin.pipeline.sections.model import CONFIG_LOSSES, OUTPUT_DECAY, ModelConfig
from rkhs_langevin.pipeline.stages.plugins import load_plugin, resolve
from rkhs_langevin.pipeline.stages.spectrum import load_spectrum
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.storage.netcdf import load


class Setup:
    """The `problem` and its `beta`, with the `config`, the `spectrum` and the `data` that they were made from."""

    def __init__(self, task: Task) -> None:
        self.config = ModelConfig.model_validate(task.settings["model"])
        self.spectrum = load_spectrum(task.inputs["spectrum"])
        self.data = None if self.config.objective else load(task.inputs["dataset"], "dataset")
        model = self._training_model()
        self.problem = Problem(model, self._eigenvalues(model), self.config.lam, self.config.lam0)
        self.beta = self.config.beta or float(model.n_rows or 1)

    def model_at(self, inputs: np.ndarray, y: np.ndarray | None = None) -> RowModel:
        """The model on these rows; without `y`, only for predicting."""
        config = self.config
        loss = self._loss()
        if y is None:
            y = np.ones(len(inputs))  # a valid label, count and value
        if config.kind == "network":
            with_bias = np.column_stack([inputs, np.ones(len(inputs))])
            return NetworkModel(with_bias, y, self._output_weights(), loss)
        if config.kind == "tensor":
            features = [self.spectrum.features(column, config.gamma) for column in inputs.T]
            return TensorModel(np.stack(features, 1), y, config.rank, loss)
        return self.spectrum.model(inputs, y, loss, config.gamma)

    def _training_model(self) -> Model:
        if self.data is None:
            return self._users_objective()
        train = ~self.data["test"].to_numpy()
        return self.model_at(self.data["inputs"].to_numpy()[train], self.data["y"].to_numpy()[train])

    def _users_objective(self) -> Model:
        build = load_plugin(str(self.config.objective))
        model = build(self.spectrum)
        if not isinstance(model, Model):
            raise InputError(f"{self.config.objective} must return a model, such as rl.Objective(function)")
        return model

    def _eigenvalues(self, model: Model) -> np.ndarray:
        """One for each coefficient. A network and a tensor model have more of those than the spectrum has modes."""
        if isinstance(model, NetworkModel | TensorModel):
            return model.eigenvalues(self.spectrum.eigenvalues)
        return self.spectrum.eigenvalues

    def _loss(self) -> Loss:
        """A class is filled from the config's keys. A plugin may also be a loss that is ready made."""
        loss = resolve(self.config.loss, CONFIG_LOSSES)
        return configured(loss, self.config.model_dump()) if isinstance(loss, type) else loss

    def _output_weights(self) -> np.ndarray:
        neuron = np.arange(1, self.config.width + 1)
        signs = np.where(neuron % 2 == 1, 1.0, -1.0)
        return self.config.output_scale * signs * neuron**-OUTPUT_DECAY
