"""Geometric ergodicity and a unique invariant law.

Under strict dissipativity, coupled chains contract at a rate that we compare with Λ*. Under bounded gradients, in a
symmetric double well, the gap is twice the rate of crossings; the paper lets it fall as exp(−O(β)), and Kramers'
law says that the constant is the barrier's height.
"""

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.studies.findings import Findings, estimate, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, double_well, kernel_problem, minimiser, squared_norm
from rkhs_langevin.theory.constants import dissipativity, regularity

ETA = 0.05


def run(lab: Lab) -> Findings:
    found = Findings()
    _contraction(lab, found)
    _double_well(lab, found)
    return found


def _contraction(lab: Lab, found: Findings) -> None:
    series, times, far = [], np.arange(1, 41) / 10, 3 / np.arange(1, 65)
    for name, loss in LOSSES.items():
        problem = kernel_problem(64, loss, lam=2.0)
        gap = dissipativity(problem, 4.0, ETA, regularity(problem), np.inf).gap
        paths = [
            lab.run(problem, 4.0, ETA, lab.chains(32), 0, times[-1], len(times), start=start).draws
            for start in (far, -far)
        ]
        distance = np.linalg.norm(paths[0] - paths[1], axis=2) / np.linalg.norm(2 * far)
        rate = estimate(lambda mean: -np.polyfit(times, np.log(mean), 1)[0], distance)
        found.bound(
            f"Contraction rate of coupled chains, against Λ*_η ({name} loss)", "Prop. 8 (i)", gap, rate, better=1
        )
        series.append(measured(f"{name} loss", times, distance, "line"))
    series.append(Series("exp(−Λ*t)", times, np.exp(-gap * times), "dashed", colour=-1))
    caption = (
        "Straight lines mean geometric convergence. Λ* allows for the worst curvature everywhere, so chains beat it."
    )
    found.chart("contraction", "Coupled chains", caption, "time ηn", "distance ÷ first distance", series, "y")


def _double_well(lab: Lab, found: Findings) -> None:
    problem, eta = double_well(16), 0.2
    well = minimiser(problem)
    barrier = float(np.subtract(*problem.value_and_grad(np.array([0 * well, well]))[0]))
    ends = [
        lab.run(problem, 2 / barrier, eta, lab.chains(64), 600, 4000, start=start, stream=i)
        for i, start in enumerate((4 * well, 0 * well))
    ]
    ratio = estimate(lambda mean: mean[0] / mean[1], np.column_stack([squared_norm(end) for end in ends]))
    found.equality("E‖x‖² from a far start ÷ that from the saddle (double well)", "Prop. 3 and 8", 1, ratio)
    heights, gaps = np.array([3.0, 4.0, 5.0, 6.0]), []
    for height in heights:
        duration = 200 * np.exp(height)
        x = lab.run(
            problem, height / barrier, eta, lab.chains(32), 0, duration, int(duration / 2), start=well, kept_modes=1
        ).draws[..., 0]
        sides = [np.sign(path[np.abs(path) > 0.7 * abs(well[0])]) for path in x]
        gaps.append([2 * np.count_nonzero(np.diff(side)) / duration for side in sides])
    by_chain = np.transpose(gaps)
    closing = estimate(lambda mean: -np.polyfit(heights, np.log(mean), 1)[0], by_chain)
    found.rate("−log(gap) against β × barrier (double well)", "Prop. 8 (ii); Kramers", 1, closing, better=-1)
    kramers = Series(
        "exp(−β × barrier)", heights, by_chain[:, 0].mean() * np.exp(heights[0] - heights), "dashed", colour=-1
    )
    caption = "Without convexity the gap closes exponentially in β, however few the modes."
    found.chart(
        "gap",
        "The gap in a double well",
        caption,
        "β × barrier",
        "spectral gap",
        [measured("measured", heights, by_chain), kramers],
        "y",
    )
