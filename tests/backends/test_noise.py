from collections import Counter

import numpy as np
import pytest
from helpers import LIMIT
from scipy import stats

from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.cpu.noise import Batches
from rkhs_langevin.backends.noise import Generators, Stream, generator, normal_pair, philox, random_words


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [  # the known answers published with Random123
        ((0, 0, 0, 0), 0, (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((0xFFFFFFFF,) * 4, 2**64 - 1, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            0x299F31D0A4093822,
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox_gives_its_known_answers(counter, key, expected):
    assert philox(*counter, key) == expected


def noise(seed=0, chains=range(4), step=0, shape=(500, 70), stream=Stream.STEP, dtype=float, substeps=1):
    return NumpyBackend(dtype).normals(seed, chains.start).at(stream, step, (shape[0], len(chains), shape[1]), substeps)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 2e-4)])
def test_compiled_normals_are_box_muller_of_philox(dtype, tolerance):
    seed, step = 2**62 + 12345, 2**33 + 7
    a, b, c, d = (word.astype(float) for word in random_words(seed, 0, 3, step, np.arange(16)))
    radius, angle = np.sqrt(-2 * np.log((a + 0.5) / 2**32)), 2 * np.pi * (b + 0.5) / 2**32 - np.pi
    expected = np.concatenate([radius * np.cos(angle), radius * np.sin(angle), *normal_pair(c, d)])
    np.testing.assert_allclose(noise(seed, range(3, 4), step, (1, 64), dtype=dtype).ravel(), expected, atol=tolerance)


def test_noise_is_standard_normal(seed):
    assert stats.kstest(noise(seed, range(30)).ravel(), "norm").pvalue > 1e-5


def test_noise_is_uncorrelated_across_chains_jobs_seeds_steps_modes_and_streams(seed):
    base = noise(seed)
    others = [
        noise(seed, range(1, 5)),
        noise(seed, range(4, 8)),
        noise(seed + 1),
        noise(seed, step=1),
        noise(seed, stream=Stream.REPORT),
    ]
    others += [np.roll(base, shift, 2) for shift in (1, 16, 32)]
    for other in others:
        for power in (1, 2):
            assert abs(np.corrcoef(base.ravel() ** power, other.ravel() ** power)[0, 1]) < LIMIT / np.sqrt(base.size)


def test_a_modes_noise_does_not_depend_on_the_other_modes_or_chains():
    np.testing.assert_array_equal(noise(shape=(5, 200))[:, 2:, :33], noise(chains=range(2, 4), shape=(5, 33)))


def test_a_generator_that_is_wound_to_a_step_equals_a_new_one():
    generators = Generators(2**63 - 1, 7)
    for step in (5, 2**40, 5):
        draws = [
            rng.integers(9, size=5, dtype=np.int32) for rng in (generators.at(step), generator(2**63 - 1, 7, step))
        ]
        np.testing.assert_array_equal(*draws)


def test_substeps_add_up_the_finer_increments():
    fine = noise(shape=(12, 70)).reshape(3, 4, 4, 70)
    np.testing.assert_allclose(noise(shape=(3, 70), substeps=4), fine.sum(1) / 2, atol=1e-14)


def test_batches_are_uniform_subsets_drawn_afresh_for_each_chain(seed):
    rows = Batches(seed, range(2), 2, 6).at(0, 15_000)
    assert (rows[..., 0] != rows[..., 1]).all()
    pairs = Counter((frozenset(first), frozenset(second)) for first, second in rows)
    assert len(pairs) == 15 * 15
    assert stats.chisquare(list(pairs.values())).pvalue > 1e-5
