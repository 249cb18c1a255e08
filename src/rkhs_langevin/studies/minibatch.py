"""Minibatch error.

SGLD and SVRG-LD run beside GLD on the same noise, on a kernel model with 64 rows. Errors are plotted against
v = (n − B)/(B(n − 1)), the variance of a batch's mean as a share of one row's.
"""

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import ABOVE_DATA, chain_means, slope_guide
from rkhs_langevin.likelihoods import losses
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.batch_errors import (
    BATCH_FACTORS,
    BATCH_SIZES,
    BATCHED_ROWS,
    errors_beside_gld,
    gradient_noise,
)
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import estimate, exponent, log_slope
from rkhs_langevin.studies.lab import Lab
from rkhs_langevin.studies.problems import kernel_problem

MINIBATCH_LOSSES = {"squared": losses.Squared(), "Savage": losses.Savage()}  # the second meets Assumption 6
MODES = 16
LAM = 0.03  # weak, so that the data's gradient matters
BETA = 2000.0  # cold, so that the batches' noise stands out from the chain's own
ETA = 0.1
SVRG_PERIOD = 8
CHAINS = 32
WARMUP = 50  # before the gradient's variance is measured; the lemma holds at any x
PROMISED_WEAK_ORDERS = {"Lemma 40": 0.5, "Prop. 12": 0.25}


def run(lab: Lab) -> Findings:
    """The gradient's variance, the strong error and the weak error, under each loss."""
    found = Findings()
    strong = []
    weak = []
    for name, loss in MINIBATCH_LOSSES.items():
        problem = kernel_problem(MODES, loss, rows=BATCHED_ROWS, lam=LAM)
        _gradient_variance(lab, found, name, problem)
        sgld, svrg = errors_beside_gld(lab, problem, beta=BETA, eta=ETA, svrg_period=SVRG_PERIOD)
        _strong_order(found, name, sgld.strong)
        _weak_order(found, name, sgld.weak)
        strong.append(chain_means(f"SGLD, {name} loss", BATCH_FACTORS, np.sqrt(sgld.strong)))
        strong.append(chain_means(f"SVRG-LD, {name} loss", BATCH_FACTORS, np.sqrt(svrg.strong)))
        weak.append(chain_means(f"{name} loss", BATCH_FACTORS, sgld.weak))
    found.charts += [_strong_chart(strong), _weak_chart(weak)]
    return found


def _gradient_variance(lab: Lab, found: Findings, name: str, problem: Problem) -> None:
    x = lab.settled(problem, beta=BETA, eta=ETA, chains=lab.chains(CHAINS), warmup=WARMUP)
    noise = np.column_stack([gradient_noise(lab, problem, x, batch_size=size) for size in BATCH_SIZES])
    found.rate(
        f"Variance of the batch gradient against v ({name} loss)",
        source="Lemma 36",
        predicted=1,
        measured=exponent(BATCH_FACTORS, noise),
        better="higher",
        exact=1,
    )


def _strong_order(found: Findings, name: str, squared_distances: np.ndarray) -> None:
    found.rate(
        f"Strong error ‖X − Y‖ against v ({name} loss)",
        source="proof of Lemma 40",
        predicted=0.5,
        measured=estimate(lambda mean: log_slope(BATCH_FACTORS, mean) / 2, squared_distances),
        better="higher",
    )


def _weak_order(found: Findings, name: str, loss_differences: np.ndarray) -> None:
    for source, promised in PROMISED_WEAK_ORDERS.items():
        found.rate(
            f"Weak error in L against v, promised {promised:g} ({name} loss)",
            source=source,
            predicted=promised,
            measured=exponent(BATCH_FACTORS, loss_differences),
            better="higher",
        )


def _with_guide(series: list[Series]) -> list[Series]:
    first_point = np.asarray(series[0].y)[0]
    return [*series, slope_guide("slope ½", BATCH_FACTORS, slope=0.5, height=ABOVE_DATA * first_point)]


def _strong_chart(series: list[Series]) -> Chart:
    return Chart(
        name="strong",
        title="Strong error",
        caption=f"Paths part as √v. SVRG-LD, with period {SVRG_PERIOD}, stays far closer to GLD.",
        x_label="v",
        y_label="‖X − Y‖",
        series=_with_guide(series),
        log="xy",
    )


def _weak_chart(series: list[Series]) -> Chart:
    return Chart(
        name="weak",
        title="Weak error",
        caption="Expectations are off by v, not √v: a batch's error has mean zero, which the bounds do not use.",
        x_label="v",
        y_label="|E L(Y) − E L(X)|",
        series=_with_guide(series),
        log="xy",
    )
