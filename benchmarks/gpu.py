"""The torch backend on a GPU: steps against BlackJAX and eager torch, then whole runs against our own CPU path.

BlackJAX is left out, and said to be, where JAX does not see the GPU.
"""

import argparse
import os
import warnings
from dataclasses import replace
from functools import partial

os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false")

import jax
import numpy as np
import torch
from common import geometric_mean, print_header, print_machine, print_row, seconds_for
from step_runs import (
    DRAWS,
    SHAPES,
    SIZE_NAMES,
    Shape,
    check_agreement,
    make_problem,
    microseconds,
    ours,
    with_blackjax,
    with_eager_torch,
)

import rkhs_langevin as rl

ON_CPU = {shape.name: shape for shape in SHAPES}
GPU_SHAPES = [
    ON_CPU["ensemble"],
    ON_CPU["minibatch"],
    replace(ON_CPU["ensemble"], name="ensemble, many chains", chains=1024),
    replace(ON_CPU["minibatch"], name="minibatch, many chains", chains=1024),
    Shape("odd ensemble", 1500, 200, 120),
    Shape("odd minibatch", 60_000, 330, 50, batch=40),
    *(ON_CPU[name] for name in ("float64", "small", "SVRG-LD", "wide", "network")),
]
# JAX's default products keep three digits on a GPU. These settings keep float32's seven, as ours do.
PRECISIONS = {"float32": ["highest", "TF32_TF32_F32_X3"], "float64": ["highest"]}
UNROLL = 8  # of BlackJAX's scan; up to a fifth quicker than none
SECONDS = 1.0  # of each timed run


def launches(run, thin):
    """Kernels and copies on the device for each step."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run(thin)
    return sum(event.count for event in profile.key_averages() if event.device_time_total) / (DRAWS * thin)


def blackjax_microseconds(shape, problem, arrays, our_run, thin):
    """Those of its quickest precision."""
    precisions = PRECISIONS[shape.dtype]
    if shape.batch:
        precisions = precisions[:1]  # batches use no matrix units
    runs = [with_blackjax(shape, problem, arrays, unroll=UNROLL, precision=name) for name in precisions]
    times = [microseconds(run, thin) for run in runs]
    check_agreement(shape, our_run, runs[np.argmin(times)])
    return min(times)


def eager_microseconds(shape, problem, arrays, our_run, device):
    if shape.period:
        return np.nan  # the eager loop has no SVRG
    run = with_eager_torch(shape, problem, arrays, device)
    check_agreement(shape, our_run, run)
    return microseconds(run, 50)


def steps(shapes, device):
    has_jax = jax.default_backend() == "gpu"
    if not has_jax:
        print("JAX does not see the GPU, so the only peer is eager torch.")
    print_header("shape", *SIZE_NAMES, "ours", "not compiled", "BlackJAX", "eager", "× BlackJAX", "× eager")
    ratios = []
    runs = {}
    for shape in shapes:
        jax.config.update("jax_enable_x64", shape.dtype == "float64")
        problem, arrays = make_problem(shape)
        compiled = ours(shape, problem, backend="torch", device=device, compile=True)
        plain = ours(shape, problem, backend="torch", device=device, compile=False)
        runs[shape.name] = compiled
        short = shape.period or 64
        tolerance = 1e4 * np.finfo(shape.dtype).eps
        np.testing.assert_allclose(compiled(short), ours(shape, problem)(short), atol=tolerance)
        thin = short * round(SECONDS * 1e6 / microseconds(compiled, 16 * short) / DRAWS / short)
        our_time = microseconds(compiled, thin)
        jax_time = np.nan
        if has_jax:
            jax_time = blackjax_microseconds(shape, problem, arrays, compiled, thin)
            ratios.append(jax_time / our_time)
        eager_time = eager_microseconds(shape, problem, arrays, compiled, device)
        plain_time = microseconds(plain, 10 * short)
        times = (our_time, plain_time, jax_time, eager_time)
        print_row(shape.name, *shape.sizes, *times, jax_time / our_time, eager_time / our_time)
    if ratios:
        print(f"\nGeometric mean {geometric_mean(ratios):.2f}× BlackJAX; least {min(ratios):.2f}×.")
    # Counted last, since the profiler slows every launch after it.
    print("Launches for each step:", ", ".join(f"{name} {launches(run, 400):.1f}" for name, run in runs.items()))


def kernel_problem(rows, modes, loss):
    rng = np.random.default_rng(0)
    z = rng.random(rows)
    y = np.sin(9 * z) + 0.5 * rng.standard_t(3, rows)
    spectrum = rl.bases.PowerLaw(2).spectrum(modes)
    if loss.target == "label":
        y = np.sign(y)
    return rl.Problem(spectrum.model(z, y, loss), spectrum.eigenvalues, 1 / rows)


def regression_fit(rows, device=None, **_):
    rng = np.random.default_rng(0)
    z = rng.random((rows, 10))
    y = 10 * np.sin(np.pi * z[:, 0] * z[:, 1]) + 20 * (z[:, 2] - 0.5) ** 2 + 10 * z[:, 3] + rng.standard_normal(rows)
    return rl.LangevinRegressor(random_state=0, device=device).fit(z, y)


def hmc_call(rows):
    return partial(rl.sample, kernel_problem(rows, 512, rl.losses.Logistic()), rows)


def preconditioned_call(rows):
    problem = kernel_problem(rows, 128, rl.losses.Logistic())
    return partial(rl.sample, problem, rows, scheme="preconditioned", batch_size=200)


def minimize_call(rows):
    return partial(rl.minimize, kernel_problem(rows, 256, rl.losses.Welsch(0.5)))


def regressor_call(rows):
    return partial(regression_fit, rows)


# name, what makes the call for so many rows, and the rows to time
WHOLE_RUNS = [
    ("hmc", hmc_call, [1000, 100_000]),
    ("preconditioned", preconditioned_call, [500_000]),
    ("minimize", minimize_call, [1000, 20_000]),
    ("LangevinRegressor", regressor_call, [100_000]),
]


def whole_runs(device):
    """Default settings, so nothing is compiled by torch unless the run repays it. Numba's compiling is left out."""
    on_device = {"backend": "torch", "device": device}
    print_header("call", "rows", "NumPy (s)", "GPU (s)", "× NumPy")
    for name, call_for, sizes in WHOLE_RUNS:
        for where in ({}, on_device):
            with warnings.catch_warnings(action="ignore"):
                call_for(400)(**where)
        for rows in sizes:
            cpu = seconds_for(call_for(rows))
            gpu = seconds_for(call_for(rows), **on_device)
            print_row(name, rows, cpu, gpu, cpu / gpu)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--only", nargs="*", help="names of shapes, or 'whole runs'")
    arguments = parser.parse_args()
    warnings.filterwarnings("error", "torch could not compile")
    print_machine("torch", "jax", "blackjax")
    if arguments.device != "cpu":
        print(torch.cuda.get_device_name(arguments.device))
    shapes = [shape for shape in GPU_SHAPES if not arguments.only or shape.name in arguments.only]
    if shapes:
        steps(shapes, arguments.device)
    if not arguments.only or "whole runs" in arguments.only:
        whole_runs(arguments.device)


if __name__ == "__main__":
    main()
