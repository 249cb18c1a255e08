"""Geometric ergodicity and a unique invariant law.

Under strict dissipativity, coupled chains contract at a rate that we compare with Λ*. Under bounded gradients, in a
symmetric double well, the gap is twice the rate of crossings; the paper lets it fall as exp(−O(β)), and Kramers'
law says that the constant is the barrier's height.
"""

import numpy as np

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.charts.series import chain_means, dashed
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import decay_rate, ratio_of_means
from rkhs_langevin.studies.lab import Lab, mean_squared_norm
from rkhs_langevin.studies.problems import STUDY_LOSSES, double_well, kernel_problem, minimiser
from rkhs_langevin.theory.dissipativity import dissipativity
from rkhs_langevin.theory.regularity import regularity

CHAINS = 32

# Contraction.
STRICT_MODES = 64
STRICT_LAM = 2.0  # above M, as strict dissipativity needs
STRICT_BETA = 4.0
STRICT_ETA = 0.05
TIMES = np.arange(1, 41) / 10  # long enough for several decades of decay
COUPLED_START = 3 / np.arange(1, STRICT_MODES + 1)  # and its negative, so that the pair differ in every mode

# The double well. Heights are β × the barrier.
WELL_MODES = 16
WELL_LAM = 0.05  # weak, so that the ridge does not merge the wells
WELL_ETA = 0.2  # long, since crossings are rare
LOW_HEIGHT = 2  # crossed often, so that a run forgets its start
FAR_FACTOR = 4  # times x̃, where the loss is flat
LAW_CHAINS = 64
LAW_WARMUP = 600  # many times 1/λ, in which the ridge brings the far start in
LAW_DURATION = 4000
HEIGHTS = np.array([3.0, 4.0, 5.0, 6.0])  # high enough for Kramers' law, and low enough to be crossed
KRAMERS_TIMES = 200  # a run lasts this many times exp(height), so that each height sees about as many crossings
DRAW_INTERVAL = 2  # in time; short beside a stay in a well
ARRIVAL_SHARE = 0.7  # of the way to a well; dithering on the saddle is no crossing


def run(lab: Lab) -> Findings:
    """Contraction under each loss, then the double well."""
    found = Findings()
    distances = {}
    for name, loss in STUDY_LOSSES.items():
        problem = kernel_problem(STRICT_MODES, loss, lam=STRICT_LAM)
        gap = dissipativity(problem, regularity(problem), beta=STRICT_BETA, eta=STRICT_ETA).gap
        distances[name] = _coupled_chains_contract(lab, found, name, problem, gap)
    found.charts.append(_contraction_chart(distances, gap))  # the losses share their M, and so Λ*

    problem = double_well(WELL_MODES, lam=WELL_LAM)
    well = minimiser(problem)
    (at_saddle, at_well), _ = problem.value_and_grad(np.array([0 * well, well]))
    barrier = float(at_saddle - at_well)
    _law_is_unique(lab, found, problem, well, barrier)
    gaps = _gap_closes_by_kramers(lab, found, problem, well, barrier)
    found.charts.append(_gap_chart(gaps))
    return found


def _coupled_chains_contract(lab: Lab, found: Findings, name: str, problem: Problem, gap: float) -> np.ndarray:
    def path_from(start: np.ndarray) -> np.ndarray:
        return lab.run(
            problem,
            beta=STRICT_BETA,
            eta=STRICT_ETA,
            chains=lab.chains(CHAINS),
            duration=TIMES[-1],
            draws=len(TIMES),
            start=start,
        ).draws

    apart = path_from(COUPLED_START) - path_from(-COUPLED_START)
    distance = np.linalg.norm(apart, axis=2) / np.linalg.norm(2 * COUPLED_START)
    found.bound(
        f"Contraction rate of coupled chains, against Λ*_η ({name} loss)",
        source="Prop. 8 (i)",
        predicted=gap,
        measured=decay_rate(TIMES, distance),
        better="higher",
    )
    return distance


def _law_is_unique(lab: Lab, found: Findings, problem: Problem, well: np.ndarray, barrier: float) -> None:
    def norm_from(start: np.ndarray, stream: int) -> np.ndarray:
        chains = lab.run(
            problem,
            beta=LOW_HEIGHT / barrier,
            eta=WELL_ETA,
            chains=lab.chains(LAW_CHAINS),
            warmup=LAW_WARMUP,
            duration=LAW_DURATION,
            start=start,
            stream=stream,
        )
        return mean_squared_norm(chains)

    found.equality(
        "E‖x‖² from a far start ÷ that from the saddle (double well)",
        source="Prop. 3 and 8",
        predicted=1,
        measured=ratio_of_means(norm_from(FAR_FACTOR * well, stream=0), norm_from(0 * well, stream=1)),
    )


def _gap_closes_by_kramers(lab: Lab, found: Findings, problem: Problem, well: np.ndarray, barrier: float) -> np.ndarray:
    by_height = []
    for height in HEIGHTS:
        duration = KRAMERS_TIMES * np.exp(height)
        first_mode = lab.run(
            problem,
            beta=height / barrier,
            eta=WELL_ETA,
            chains=lab.chains(CHAINS),
            duration=duration,
            draws=int(duration / DRAW_INTERVAL),
            start=well,
            kept_modes=1,
        ).draws[..., 0]
        by_height.append([2 * _crossings(path, well[0]) / duration for path in first_mode])
    gaps = np.transpose(by_height)
    found.rate(
        "−log(gap) against β × barrier (double well)",
        source="Prop. 8 (ii); Kramers",
        predicted=1,
        measured=decay_rate(HEIGHTS, gaps),
        better="lower",
    )
    return gaps


def _crossings(path: np.ndarray, well: float) -> int:
    sides = np.sign(path[np.abs(path) > ARRIVAL_SHARE * abs(well)])
    return int(np.count_nonzero(np.diff(sides)))


def _contraction_chart(distances: dict[str, np.ndarray], gap: float) -> Chart:
    series = [chain_means(f"{name} loss", TIMES, distance, style="line") for name, distance in distances.items()]
    return Chart(
        name="contraction",
        title="Coupled chains",
        caption=(
            "Straight lines mean geometric convergence. Λ* allows for the worst curvature everywhere, so chains "
            "beat it."
        ),
        x_label="time ηn",
        y_label="distance ÷ first distance",
        series=[*series, dashed("exp(−Λ*t)", TIMES, np.exp(-gap * TIMES))],
        log="y",
    )


def _gap_chart(gaps: np.ndarray) -> Chart:
    kramers = gaps[:, 0].mean() * np.exp(HEIGHTS[0] - HEIGHTS)
    return Chart(
        name="gap",
        title="The gap in a double well",
        caption="Without convexity the gap closes exponentially in β, however few the modes.",
        x_label="β × barrier",
        y_label="spectral gap",
        series=[chain_means("measured", HEIGHTS, gaps), dashed("exp(−β × barrier)", HEIGHTS, kramers)],
        log="y",
    )
