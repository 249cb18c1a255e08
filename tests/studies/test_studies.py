from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pytest

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.pipeline.config import STUDIES
from rkhs_langevin.studies import schemes, xu_equilibrium
from rkhs_langevin.studies.findings import Claim, Estimate, Findings, exponent
from rkhs_langevin.studies.lab import Lab


@pytest.mark.parametrize(
    ("measured", "better", "verdict"),
    [
        ((0.55, 0.2, 0.9), 1, "holds"),
        ((0.7, 0.65, 0.75), 1, "loose"),
        ((0.7, 0.65, 0.75), -1, "contradicted"),
        ((0.7, 0.65, 0.75), 0, "contradicted"),
        ((0.3, 0.25, 0.35), 1, "contradicted"),
        ((0.3, 0.1, 0.5), 1, "inconclusive"),
        ((np.nan,) * 3, 1, "inconclusive"),
    ],
)
def test_verdicts(measured, better, verdict):
    assert Claim("", "", 0.5, Estimate(*measured), better, 0.1).verdict == verdict


def test_intervals_cover_a_known_exponent(seed):
    rng, x = np.random.default_rng(seed), np.array([1.0, 2, 4, 8])
    intervals = [exponent(x, x**0.5 * (1 + 0.3 * rng.standard_normal((12, 4)))) for _ in range(300)]
    assert np.mean([low < 0.5 < high for _, low, high in intervals]) == pytest.approx(0.95, abs=0.05)


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_contradicts_only_the_known_slip(name, seed):
    found = import_module(f"rkhs_langevin.studies.{name}").run(Lab(0.3, seed))
    table = found.table()
    assert np.isfinite(table[["measured", "low", "high"]]).all(axis=None)
    assert [
        claim for claim in table["claim"][table["verdict"] == "contradicted"] if "× the stated threshold" not in claim
    ] == []
    assert (table["verdict"] != "inconclusive").mean() >= 0.5
    stored = found.to_tree()["charts"]
    assert all(Chart.from_dataset(stored[chart.name]).points().equals(chart.points()) for chart in found.charts)


@dataclass(frozen=True)
class FaultyLab(Lab):
    heating: float = 1.0
    bias: float = 0.0

    def run(self, problem, beta, eta, chains, warmup, duration, draws, scheme):
        def step(x, gradient, noise, eta, d):
            return SCHEMES[scheme](x, lambda point: gradient(point) + self.bias, noise, eta, d)

        return super().run(
            problem, beta / self.heating, eta, 10 * chains, warmup, duration / 20, draws // 20, scheme=step
        )


@pytest.mark.parametrize(
    ("fault", "verdicts"),
    [({}, {"holds"}), ({"heating": 1.4}, {"contradicted", "holds"}), ({"bias": 0.03}, {"contradicted"})],
)
def test_a_wrong_temperature_and_a_biased_gradient_are_caught(fault, verdicts, seed):
    found = Findings()
    xu_equilibrium._density(FaultyLab(2.0, seed, **fault), found, 1)
    assert verdicts <= {claim.verdict for claim in found.claims}
    assert bool(fault) == any(claim.verdict == "contradicted" for claim in found.claims)


def test_a_users_scheme_with_the_wrong_noise_is_contradicted(seed):
    def too_hot(x, gradient, noise, eta, d):
        return SCHEMES["semi_implicit"](x, gradient, 2**0.5 * noise, eta, d)

    found = schemes.run(Lab(0.5, seed), [SCHEMES["postprocessed"], too_hot])
    assert [claim.verdict for claim in found.claims] == ["holds", "contradicted"]
