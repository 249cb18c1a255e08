import numpy as np
import pytest

from rkhs_langevin.studies.findings import Claim
from rkhs_langevin.studies.intervals import Estimate, exponent


@pytest.mark.parametrize(
    ("measured", "better", "verdict"),
    [
        (Estimate(0.55, 0.2, 0.9), "higher", "holds"),
        (Estimate(0.7, 0.65, 0.75), "higher", "loose"),
        (Estimate(0.3, 0.25, 0.35), "lower", "loose"),
        (Estimate(0.7, 0.65, 0.75), "lower", "contradicted"),
        (Estimate(0.7, 0.65, 0.75), "neither", "contradicted"),
        (Estimate(0.3, 0.25, 0.35), "higher", "contradicted"),
        (Estimate(0.3, 0.1, 0.5), "higher", "inconclusive"),
        (Estimate(np.nan, np.nan, np.nan), "higher", "inconclusive"),
    ],
)
def test_verdicts(measured, better, verdict):
    claim = Claim(text="", source="", predicted=0.5, measured=measured, better=better, tolerance=0.1)
    assert claim.verdict == verdict


def test_intervals_cover_a_known_exponent(seed):
    rng = np.random.default_rng(seed)
    x = np.array([1.0, 2, 4, 8])
    intervals = [exponent(x, x**0.5 * (1 + 0.3 * rng.standard_normal((12, 4)))) for _ in range(300)]
    assert np.mean([low < 0.5 < high for _, low, high in intervals]) == pytest.approx(0.95, abs=0.05)
