"""Is `converged` true? rl.sample's defaults on targets with known answers, for ten seeds each."""

import argparse
import os

os.environ["OMP_NUM_THREADS"] = "1"  # there is a target on each core

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import target_families as families
from common import print_header, print_row
from held_out_targets import HELD_OUT
from known_targets import Answer, judge

AXIS = np.eye(4)[0]
UNEQUAL_MODES = {"weights": [0.5, 0.5], "means": [-5 * AXIS, 5 * AXIS], "sds": [1, 0.2]}


def wave(z):
    return 1.2 + 0.6 * np.sin(6 * z)


def narrow_mode_elsewhere(modes):
    """Not at the wide one's mirror image, where the search always looks."""
    return families.mixture([0.5, 0.5], [-5 * np.eye(modes)[0], 5 * np.eye(modes)[1]], [1, 0.2])


def linear_inverse():
    return replace(families.pointwise_inverse(lambda u: u, np.ones_like, wave, 0.05, False), near_gaussian=True)


# The sampler was tuned on these.
TUNING = {
    "unequal modes, a start in each": lambda: families.mixture(**UNEQUAL_MODES, init=[-5 * AXIS, 5 * AXIS] * 6),
    "banana": lambda: families.banana(10, 0.03),
    "Cauchy, 3": lambda: families.student(3, 1, prior_sd=1000.0),
    "eight schools": families.eight_schools,
    "eight schools, draws=2000": lambda: families.eight_schools(draws=2000),
    "20 groups": lambda: families.groups(20, 1.6, 1.0),
    "50 groups": lambda: families.groups(50, 1.6, 1.0),
    "funnel, 10": lambda: families.funnel(10),
    "half-normal, 3": lambda: families.half_normal(3),
    "box, 3": lambda: families.box(3),
    "exponential, 3": lambda: families.exponential(3),
    "exponential, 50, declared": lambda: families.exponential(50, declared=True, prior_sd=30.0),
    "three modes in a plane": lambda: families.mixture([0.7, 0.2, 0.1], [[0, 0], [8, 3], [-4, 9]], [1, 0.5, 0.1], 30.0),
    "sds over five decades, 40": lambda: families.gaussian(np.geomspace(1e-3, 1e2, 40), 1e3),
    "Gaussian, 1,000": lambda: families.gaussian(np.geomspace(0.1, 3, 1000), 100.0, rotated=False),
    "Student-t, 100": lambda: families.student(100, 5),
    "linear inverse, no Jacobian": linear_inverse,
    "squared field, no Jacobian": lambda: families.pointwise_inverse(np.square, None, wave, 0.2, False),
    "exponential field": lambda: families.pointwise_inverse(np.exp, np.exp, lambda z: np.sin(6 * z), 0.3, True),
}
# No sampler can promise to find such a mode, so this only measures how often ours does.
EXCEPTED = {
    "unequal modes, no start given": lambda: families.mixture(**UNEQUAL_MODES),
    "a narrow mode elsewhere, 4": lambda: narrow_mode_elsewhere(4),
    "a narrow mode elsewhere, 10": lambda: narrow_mode_elsewhere(10),
}
PARTS = {"tuning": TUNING, "held out": HELD_OUT, "excepted": EXCEPTED}
TARGETS = TUNING | HELD_OUT | EXCEPTED


def runs_on(name, seeds):
    known = TARGETS[name]()
    answer = Answer(known)
    return known.near_gaussian, [judge(known, answer, seed) for seed in seeds]


def report(name, near_gaussian, runs):
    """Prints a target's row. Its pooled score would show a bias that is too small for any one run to."""
    converged = [run for run in runs if run.converged]
    wrong = sum(run.wrong for run in converged)
    pooled = np.abs(sum(run.scores for run in converged)).max() / np.sqrt(len(converged)) if converged else ""
    solves = f"{np.median([run.attrs['solves'] for run in runs]):,.0f}" if "solves" in runs[0].attrs else ""
    label = f"{name} (near-Gaussian)" if near_gaussian else name
    counts = len(converged) - wrong, wrong, len(runs) - len(converged)
    print_row(label, *counts, pooled, np.median([run.seconds for run in runs]), solves)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--only", nargs="*", default=[""], help="parts of targets' names")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    with ProcessPoolExecutor() as pool:
        for part in arguments.parts:
            names = [name for name in PARTS[part] if any(wanted in name for wanted in arguments.only)]
            print_header(part, "right", "wrong", "not converged", "pooled score", "median seconds", "solves")
            results = pool.map(partial(runs_on, seeds=seeds), names)
            counts = [report(name, *result) for name, result in zip(names, results, strict=True)]
            print_row("**all**", *np.sum(counts or [[0, 0, 0]], axis=0), "", "", "")


if __name__ == "__main__":
    main()
