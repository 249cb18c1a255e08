"""Microseconds per step of all chains on the CPU: rl.sample against BlackJAX's SGLD and posteriors' SGLD.

BlackJAX gets the faster of one XLA device with every core and one device for each core.
"""

import argparse
import os

os.environ.update(JAX_NUM_CPU_DEVICES=str(os.cpu_count()), JAX_PLATFORMS="cpu")

import jax
import numpy as np
from common import geometric_mean, print_header, print_machine, print_row, timed
from numba import types
from step_runs import (
    SHAPES,
    check_agreement,
    make_problem,
    microseconds,
    ours,
    thin_for,
    with_blackjax,
    with_posteriors,
)

from rkhs_langevin.backends.cpu.compiler import array_type, compile_kernel
from rkhs_langevin.backends.cpu.lanes import load_panel, store
from rkhs_langevin.backends.threads import in_shares, thread_count


def _multiply_adds(x, repeats):
    a = b = c = d = e = f = load_panel(x, 0)
    b, c, d, e, f, factor = b + 1, c + 2, d + 3, e + 4, f + 5, x[0]
    for _ in range(repeats):
        a, b, c = a * factor + factor, b * factor + factor, c * factor + factor
        d, e, f = d * factor + factor, e * factor + factor, f * factor + factor
    store(x, 0, a + b + c + d + e + f)


def peak_flops():
    """float32 operations per second of a loop of nothing but multiply-adds, on every core."""
    from rkhs_langevin.backends.cpu.lanes import PANEL_BYTES

    kernel, repeats = (compile_kernel(_multiply_adds, types.none(array_type("f", 1), types.int64)), 30_000_000)
    seconds = min(
        timed(in_shares, lambda _: kernel(np.full(64, 0.5, "f"), repeats), thread_count(), 1e12)[1] for _ in range(3)
    )
    return thread_count() * repeats * 6 * (PANEL_BYTES // 4) * 2 / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", help="names of shapes")
    arguments = parser.parse_args()
    print_machine("jax", "blackjax", "torch", "posteriors")
    peak, ratios = peak_flops(), []
    print(f"Measured peak: {peak / 1e9:.0f} GFLOP/s in float32.")
    print_header("shape", "rows", "modes", "chains", "batch", "ours", "BlackJAX", "posteriors", "× BlackJAX", "of peak")
    for shape in SHAPES:
        if arguments.only and shape.name not in arguments.only:
            continue
        jax.config.update("jax_enable_x64", shape.dtype == "float64")
        problem, arrays = make_problem(shape)
        our_run = ours(shape, problem)
        counts = {1, min(thread_count(), shape.chains)}
        jax_runs = [with_blackjax(shape, problem, arrays, devices) for devices in counts]
        torch_run = None if shape.period else with_posteriors(shape, problem, arrays)
        for run in filter(None, [*jax_runs, torch_run]):
            check_agreement(shape, our_run, run)
        thin = thin_for(our_run, shape, 0.4)
        our_time, jax_time = microseconds(our_run, thin), min(microseconds(run, thin) for run in jax_runs)
        torch_time = microseconds(torch_run, 20) if torch_run else "no SVRG"
        flops = shape.rows * shape.modes * shape.chains * np.dtype(shape.dtype).itemsize / our_time * 1e6
        share = f"{flops / peak:.0%}" if shape.model == "linear" and not shape.batch else ""
        ratios.append(jax_time / our_time)
        sizes = shape.rows, shape.modes, shape.chains, shape.batch or "all"
        print_row(shape.name, *sizes, our_time, jax_time, torch_time, ratios[-1], share)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}× BlackJAX; least {min(ratios):.2f}×.")


if __name__ == "__main__":
    main()
