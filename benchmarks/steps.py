"""Microseconds per step of all chains on the CPU: rl.sample against BlackJAX's SGLD and posteriors' SGLD.

BlackJAX gets the faster of one XLA device with every core and one device for each core.
"""

import argparse
import os

os.environ.update(JAX_NUM_CPU_DEVICES=str(os.cpu_count()), JAX_PLATFORMS="cpu")

import jax
import numpy as np
from common import best_of_three, geometric_mean, print_header, print_machine, print_row
from numba import types
from step_runs import (
    SHAPES,
    SIZE_NAMES,
    check_agreement,
    make_problem,
    microseconds,
    ours,
    thin_for,
    with_blackjax,
    with_posteriors,
)

from rkhs_langevin.backends.cpu.compiler import array_type, compile_kernel
from rkhs_langevin.backends.cpu.lanes import PANEL_BYTES, load_panel, store
from rkhs_langevin.backends.threads import in_shares, thread_count


def _multiply_adds(x, repeats):
    """Six independent running values, as in a product's tile."""
    a = load_panel(x, 0)
    b = a + 1
    c = a + 2
    d = a + 3
    e = a + 4
    f = a + 5
    factor = x[0]
    for _ in range(repeats):
        a = a * factor + factor
        b = b * factor + factor
        c = c * factor + factor
        d = d * factor + factor
        e = e * factor + factor
        f = f * factor + factor
    store(x, 0, a + b + c + d + e + f)


def peak_flops():
    """float32 operations per second of a loop of nothing but multiply-adds, on every core."""
    kernel = compile_kernel(_multiply_adds, types.none(array_type(np.float32, 1), types.int64))
    repeats = 30_000_000

    def on_every_core():
        in_shares(lambda _: kernel(np.full(64, 0.5, np.float32), repeats), count=thread_count(), work=1e12)

    lanes = PANEL_BYTES // 4
    multiply_adds = thread_count() * repeats * 6 * lanes
    return 2 * multiply_adds / best_of_three(on_every_core)


def share_of_peak(shape, step_microseconds, peak):
    """Only for full gradients of a linear model, whose work is two products."""
    if shape.model != "linear" or shape.batch:
        return ""
    # Two products make four operations for each entry, and one in float64 counts as two: so one for each byte.
    operations = shape.rows * shape.modes * shape.chains * np.dtype(shape.dtype).itemsize
    return f"{operations / step_microseconds * 1e6 / peak:.0%}"


def compare(shape, peak):
    """Prints a shape's row, and returns BlackJAX's time over ours."""
    jax.config.update("jax_enable_x64", shape.dtype == "float64")
    problem, arrays = make_problem(shape)
    our_run = ours(shape, problem)
    device_counts = {1, min(thread_count(), shape.chains)}
    jax_runs = [with_blackjax(shape, problem, arrays, devices) for devices in device_counts]
    torch_run = None if shape.period else with_posteriors(shape, problem, arrays)
    for run in filter(None, [*jax_runs, torch_run]):
        check_agreement(shape, our_run, run)
    thin = thin_for(our_run, shape, seconds=0.4)
    our_time = microseconds(our_run, thin)
    jax_time = min(microseconds(run, thin) for run in jax_runs)
    torch_time = microseconds(torch_run, 20) if torch_run else "no SVRG"
    ratio = jax_time / our_time
    print_row(shape.name, *shape.sizes, our_time, jax_time, torch_time, ratio, share_of_peak(shape, our_time, peak))
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", help="names of shapes")
    arguments = parser.parse_args()
    print_machine("jax", "blackjax", "torch", "posteriors")
    peak = peak_flops()
    print(f"Measured peak: {peak / 1e9:.0f} GFLOP/s in float32.")
    print_header("shape", *SIZE_NAMES, "ours", "BlackJAX", "posteriors", "× BlackJAX", "of peak")
    shapes = [shape for shape in SHAPES if not arguments.only or shape.name in arguments.only]
    ratios = [compare(shape, peak) for shape in shapes]
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}× BlackJAX; least {min(ratios):.2f}×.")


if __name__ == "__main__":
    main()
