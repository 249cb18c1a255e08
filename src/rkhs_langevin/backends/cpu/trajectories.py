"""A whole transition of HMC on a whitened model, compiled, in float32: no Python between its steps.

Its array twin, `inference.hmc.transition`, is its test oracle and the torch path, and has the mathematics.
"""

from functools import cache

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import array_type, compile_kernel, inlined
from rkhs_langevin.backends.cpu.interface import GradientKernel, KernelData, LossKernel, kernel_types
from rkhs_langevin.backends.cpu.lanes import LANES, load, store, total, zero_like
from rkhs_langevin.backends.cpu.noise import fill_normal
from rkhs_langevin.backends.cpu.vectors import copy, dot
from rkhs_langevin.backends.noise import Stream

SINGLE = np.dtype(np.float32)


def _transit(
    kernel: GradientKernel,
    loss: LossKernel,
    data: KernelData,
    scratch: Array,
    no_rows: Array,
    prior: Array,
    beta: float,
    bias: float,
    start: Array,
    start_gradient: Array,
    z: Array,
    gradient: Array,
    velocity: Array,
    angles: Array,
    thresholds: Array,
    losses: Array,
    errors: Array,
    kinetic: Array,
    values: Array,
    steps: int,
    seed: int,
    first_chain: int,
    counter: int,
) -> None:
    """Fill `z`, `gradient`, `errors` and `kinetic`, and update `losses`. `velocity` and `values` are scratch.

    `prior` stacks the slope and the bend of the prior's part of the loss, and `bias` is float32's mean error in βL.
    """
    for chain in range(len(z)):
        fill_normal(velocity[chain], seed, Stream.STEP.value, first_chain + chain, counter, 1)
        kinetic[chain] = dot(velocity[chain], velocity[chain]) / 2
        values[chain] = 0
        copy(start[chain], z[chain])
        _kick(velocity[chain], z[chain], start_gradient[chain], np.tan(angles[chain] / 2))
    for step in range(1, steps + 1):
        for chain in range(len(z)):
            _drift(z[chain], velocity[chain], np.sin(angles[chain]))
        kernel(loss, data, z, no_rows, gradient, values if step == steps else values[:0], scratch)
        for chain in range(len(z)):
            by_prior = _complete(gradient[chain], z[chain], beta, prior)
            half_kicks = 1 if step == steps else 2
            _kick(velocity[chain], z[chain], gradient[chain], half_kicks * np.tan(angles[chain] / 2))
            if step == steps:
                values[chain] = beta * values[chain] - bias + by_prior
    for chain in range(len(z)):
        final = dot(velocity[chain], velocity[chain]) / 2
        errors[chain] = final - kinetic[chain] + _rise(start[chain], z[chain]) + values[chain] - losses[chain]
        if -np.inf < errors[chain] < thresholds[chain]:
            losses[chain] = values[chain]
            kinetic[chain] = final
        else:
            copy(start[chain], z[chain])
            copy(start_gradient[chain], gradient[chain])


@inlined
def _kick(velocity: Array, z: Array, gradient: Array, size: float) -> None:
    for k in range(0, len(z), LANES):
        store(velocity, k, load(velocity, k) - size * (load(z, k) + load(gradient, k)))


@inlined
def _drift(z: Array, velocity: Array, size: float) -> None:
    for k in range(0, len(z), LANES):
        store(z, k, load(z, k) + size * load(velocity, k))


@inlined
def _complete(gradient: Array, z: Array, beta: float, prior: Array) -> float:
    """Turn ∇L into the gradient of the whole loss, and return the prior's part of its value."""
    sums = zero_like(load(z, 0))
    for k in range(0, len(z), LANES):
        slope = load(prior[0], k)
        by_prior = slope + load(prior[1], k) * load(z, k)
        store(gradient, k, beta * load(gradient, k) + by_prior)
        sums += load(z, k) * (slope + by_prior)
    return total(sums) / 2


@inlined
def _rise(before: Array, after: Array) -> float:
    """Of ½‖z‖²."""
    sums = zero_like(load(before, 0))
    for k in range(0, len(before), LANES):
        sums += (load(after, k) - load(before, k)) * (load(after, k) + load(before, k))
    return total(sums) / 2


@cache
def compile_transit() -> Dispatcher:
    """`_transit`, compiled."""
    kernels = kernel_types(SINGLE)
    matrix = array_type(SINGLE, 2)
    doubles = array_type(float, 1)
    model = [kernels.gradient, kernels.loss, kernels.data, matrix, array_type(np.int32, 2), matrix]
    chains = [matrix] * 5 + [doubles] * 6
    return compile_kernel(_transit, types.none(*model, types.float64, types.float64, *chains, *[types.int64] * 4))
