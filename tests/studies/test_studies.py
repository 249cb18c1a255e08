from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pytest

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.pipeline.config import STUDIES
from rkhs_langevin.studies import schemes, xu_equilibrium
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.lab import Lab

KNOWN_SLIP = "× the stated threshold"  # of Lemma 38


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_contradicts_only_the_known_slip(name, seed):
    found = import_module(f"rkhs_langevin.studies.{name}").run(Lab(effort=0.3, seed=seed))
    table = found.table()
    assert np.isfinite(table[["measured", "low", "high"]]).all(axis=None)
    contradicted = table["claim"][table["verdict"] == "contradicted"]
    assert [claim for claim in contradicted if KNOWN_SLIP not in claim] == []
    assert (table["verdict"] != "inconclusive").mean() >= 0.5
    stored = found.to_tree()["charts"]
    for chart in found.charts:
        assert Chart.from_dataset(stored[chart.name]).points().equals(chart.points())


@dataclass(frozen=True)
class FaultyLab(Lab):
    """Its step is a Python function, which is slow, so it runs more chains for a shorter time."""

    heating: float = 1.0
    bias: float = 0.0

    def run(self, problem, *, beta, eta, chains, warmup, duration, draws, scheme):
        def biased_step(x, gradient, noise, eta, d):
            return SCHEMES[scheme](x, lambda point: gradient(point) + self.bias, noise, eta, d)

        return super().run(
            problem,
            beta=beta / self.heating,
            eta=eta,
            chains=10 * chains,
            warmup=warmup,
            duration=duration / 20,
            draws=draws // 20,
            scheme=biased_step,
        )


@pytest.mark.parametrize(
    ("fault", "expected"),
    [({}, {"holds"}), ({"heating": 1.4}, {"contradicted", "holds"}), ({"bias": 0.03}, {"contradicted"})],
)
def test_a_wrong_temperature_and_a_biased_gradient_are_caught(fault, expected, seed):
    found = Findings()
    xu_equilibrium._density_is_gibbs(FaultyLab(effort=2.0, seed=seed, **fault), found, dimension=1)
    verdicts = {claim.verdict for claim in found.claims}
    assert expected <= verdicts
    assert ("contradicted" in verdicts) == bool(fault)


def test_a_users_scheme_with_the_wrong_noise_is_contradicted(seed):
    def too_hot(x, gradient, noise, eta, d):
        return SCHEMES["semi_implicit"](x, gradient, 2**0.5 * noise, eta, d)

    found = schemes.run(Lab(effort=0.5, seed=seed), [SCHEMES["postprocessed"], too_hot])
    assert [claim.verdict for claim in found.claims] == ["holds", "contradicted"]
