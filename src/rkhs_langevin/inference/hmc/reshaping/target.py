"""A target as it looks through some layers."""

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.inference.hmc.reshaping.layer import Image, Layer
from rkhs_langevin.inference.hmc.target import Hyperparameters, Target


class ReshapedTarget(Target):
    """The `original` in the innermost coordinates z of these layers. All its energy beyond ½‖z‖² counts as loss.

    Layers run on the host, in float64.
    """

    def __init__(self, original: Target, layers: list[Layer]) -> None:
        super().__init__(original.problem, original.beta, original.backend)
        self.traceable = False
        self.on_host = Target(original.problem, original.beta, NumpyBackend())
        self.layers = layers

    def image(self, z: np.ndarray) -> Image:
        """Through all the layers."""
        images = []
        for layer in reversed(self.layers):
            images.append(layer.forward(z))
            z = images[-1].v

        def pull_back(gradient: np.ndarray) -> np.ndarray:
            for image in reversed(images):
                gradient = image.pull_back(gradient)
            return gradient

        return Image(z, np.sum([image.log_volume for image in images], axis=0), pull_back)

    def inverse(self, v: np.ndarray) -> np.ndarray:
        """z for each row of `v`."""
        for layer in self.layers:
            v = layer.inverse(v)
        return v

    @override
    def evaluate(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> tuple[Array, Array]:
        (z,) = self.backend.get(v)
        image = self.image(z)
        loss, gradient = self.on_host.evaluate(image.v, self.on_host.hyperparameters)
        whole = loss + _added(z, image)
        return self.backend.put(whole, exact=True), self.backend.put(image.pull_back(gradient + image.v) - z)

    @override
    def gradient(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> Array:
        (z,) = self.backend.get(v)
        image = self.image(z)
        gradient = self.on_host.gradient(image.v, self.on_host.hyperparameters)
        return self.backend.put(image.pull_back(gradient + image.v) - z)

    @override
    def unwrapped(self, v: np.ndarray, loss: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        image = self.image(v)
        return image.v * self.prior_sd, loss - _added(v, image)


def _added(z: np.ndarray, image: Image) -> np.ndarray:
    """To βL, by the prior and the change of volume."""
    return (np.vecdot(image.v, image.v) - np.vecdot(z, z)) / 2 - image.log_volume
