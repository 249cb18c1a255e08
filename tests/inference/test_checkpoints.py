import numpy as np
import pytest
import xarray as xr
from helpers import draws_of, flipped, python, regression

import rkhs_langevin as rl
from rkhs_langevin.inference.monitor import Monitor

FIXED = {
    "beta": 9.0,
    "scheme": "postprocessed",
    "batch_size": 4,
    "svrg_period": 8,
    "chains": 3,
    "warmup": 10,
    "draws": 9,
    "thin": 10,
    "trace": True,
}
ADAPTIVE = [
    {"beta": 9.0, "chains": 6, "warmup": 6, "target_ess": 100, "target_rhat": 1.1},
    {"beta": 9.0, "chains": 4, "warmup": 6, "draws": 20, "temper": True},
    {"beta": 9.0, "chains": 4, "warmup": 6, "draws": 70, "dtype": "float32", "backend": "torch", "device": "cpu"},
    {"beta": 40.0, "chains": 4, "draws": 200, "scheme": "preconditioned", "batch_size": 30},
]


def problem():
    return regression(loss=rl.losses.StudentT())


def assert_same(first, second):
    xr.testing.assert_equal(first, second)


def interrupt(monkeypatch, after):
    """Ctrl-C, just after the given number of checkpoints."""
    update = Monitor.update
    saved = []

    def counting(self, *arguments, **options):
        update(self, *arguments, **options)
        saved.append(None)
        if len(saved) == after:
            raise KeyboardInterrupt

    monkeypatch.setattr(Monitor, "update", counting)
    return saved


def test_a_run_killed_at_step_37_continues_in_a_new_process_bit_for_bit(tmp_path):
    script = f"""
import os, sys, helpers, rkhs_langevin as rl
from rkhs_langevin.inference.langevin import chains as fixed_step
from rkhs_langevin.inference.langevin.compiled_loop import CompiledLoop
advance = CompiledLoop.advance
def until_killed(self, state, draws, start, stop):
    print(start, flush=True)
    if start == 37 and sys.argv[1] == "kill":
        os.kill(os.getpid(), 9)
    advance(self, state, draws, start, stop)
CompiledLoop.advance = until_killed
fixed_step.trace_steps = lambda total: [37]  # makes a burst end there
rl.save(rl.sample(helpers.regression(), checkpoint="saved", checkpoint_every=0, **{FIXED}), "run.nc")
"""
    assert python("-c", script, "kill", cwd=tmp_path, check=False).returncode == -9
    assert python("-c", script, "finish", cwd=tmp_path).stdout.split()[0] == "37"
    resumed = rl.load(tmp_path / "run.nc")
    whole = rl.sample(regression(), **FIXED)
    for group in ("posterior", "running"):
        assert_same(resumed[group].to_dataset(), whole[group].to_dataset())


@pytest.mark.parametrize("settings", [FIXED, {**FIXED, "backend": "torch", "device": "cpu"}, *ADAPTIVE])
@pytest.mark.parametrize("after", [1, 3, 9, 13])
def test_an_interrupted_run_resumes_bit_for_bit(settings, after, tmp_path, monkeypatch):
    calls = interrupt(monkeypatch, 0)
    whole = rl.sample(problem(), **settings)
    total = len(calls)
    monkeypatch.undo()
    calls = interrupt(monkeypatch, after)
    with pytest.raises(KeyboardInterrupt):
        rl.sample(problem(), checkpoint=tmp_path, checkpoint_every=0, **settings)
    assert_same(rl.sample(problem(), checkpoint=tmp_path, checkpoint_every=0, **settings), whole)
    assert len(calls) <= total + 2  # nothing was done twice


def test_an_interrupted_minimisation_resumes_bit_for_bit(tmp_path, monkeypatch):
    settings = {"chains": 6, "patience": 4}
    whole = rl.minimize(problem(), **settings)
    interrupt(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        rl.minimize(problem(), checkpoint=tmp_path, checkpoint_every=0, **settings)
    for _ in range(2):
        assert_same(rl.minimize(problem(), checkpoint=tmp_path, **settings).minima, whole.minima)


@pytest.mark.parametrize("settings", [FIXED, ADAPTIVE[1]])
def test_a_finished_run_is_extended_or_cut_short(settings, tmp_path, monkeypatch):
    rl.sample(problem(), checkpoint=tmp_path, **settings)
    restore = Monitor.restore
    restored = []

    def noting(self):
        restored.append(restore(self))
        return restored[-1]

    monkeypatch.setattr(Monitor, "restore", noting)
    for draws in (30, 5):
        changed = settings | {"draws": draws}
        assert_same(rl.sample(problem(), checkpoint=tmp_path, **changed), rl.sample(problem(), **changed))
    assert restored[0] is not None


@pytest.mark.filterwarnings("ignore:.*is not resumed")
def test_a_checkpoint_of_other_settings_data_or_code_is_never_used(tmp_path, monkeypatch):
    shift = np.zeros(4)
    users = rl.Problem(rl.Objective(lambda x: (((x - shift) ** 2).sum(1) / 2, x - shift)), np.ones(4))
    plain = {"beta": 1.0, "scheme": "explicit", "warmup": 5, "draws": 2}
    variants = [
        (problem(), FIXED),
        (problem(), FIXED | {"seed": 1}),
        (problem(), FIXED | {"init": np.ones(4)}),
        (users, plain),
        (users, plain),
        (regression(loss=rl.losses.StudentT(), seed=1), FIXED),
        (regression(loss=rl.losses.StudentT(df=5.0)), FIXED),
    ]
    for variant, settings in variants:
        shift += 1
        with_checkpoints = rl.sample(variant, checkpoint=tmp_path, **settings)
        np.testing.assert_array_equal(draws_of(with_checkpoints), draws_of(rl.sample(variant, **settings)))
    monkeypatch.setattr("rkhs_langevin.inference.fingerprints.fingerprint.source_digest", lambda: "edited")
    rl.sample(problem(), checkpoint=tmp_path, **FIXED)
    assert len(list(tmp_path.iterdir())) == len(variants) + 1


def test_a_full_disk_leaves_the_earlier_files_whole(tmp_path):
    """A cap on file size makes writes fail as a full disk does."""
    rl.save(rl.sample(regression(), checkpoint=tmp_path / "saved", **FIXED), tmp_path / "run.nc")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    longer = FIXED | {"draws": 3000}
    script = f"""
import resource, signal, helpers, pytest, rkhs_langevin as rl
run = rl.sample(helpers.regression(), **{longer})
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
with pytest.raises(OSError):
    rl.sample(helpers.regression(), checkpoint="saved", **{longer})
with pytest.raises(OSError):
    rl.save(run, "run.nc")
print("refused", flush=True)
"""
    assert "refused" in python("-c", script, cwd=tmp_path, check=False).stdout
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    resumed = rl.sample(regression(), checkpoint=tmp_path / "saved", **longer)
    assert_same(resumed, rl.sample(regression(), **longer))


def test_a_damaged_checkpoint_is_named(tmp_path):
    rl.sample(problem(), checkpoint=tmp_path, **FIXED)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(rl.InputError, match=f"{path.name} is damaged"):
        rl.sample(problem(), checkpoint=tmp_path, **FIXED)


def test_a_flipped_bit_anywhere_in_a_checkpoint_is_refused_by_name(tmp_path):
    rl.sample(problem(), checkpoint=tmp_path, **FIXED)
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for position in range(0, len(whole), 23):
        path.write_bytes(flipped(whole, position))
        with pytest.raises(rl.InputError, match=f"{path.name} is damaged"):
            rl.sample(problem(), checkpoint=tmp_path, **FIXED)


@pytest.mark.parametrize("settings", [FIXED, ADAPTIVE[1]])
def test_a_shorter_run_leaves_a_longer_ones_checkpoint_alone(settings, tmp_path):
    rl.sample(problem(), checkpoint=tmp_path, **settings | {"draws": 30})
    (path,) = tmp_path.iterdir()
    longer = path.read_bytes()
    rl.sample(problem(), checkpoint=tmp_path, **settings)
    assert path.read_bytes() == longer


def test_sampling_with_checkpoints_needs_none_of_the_workflows_packages(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["netCDF4", "snakemake", "arviz_stats", "pydantic", "yaml"]))
import rkhs_langevin as rl
problem = rl.Problem(rl.Objective(lambda x: ((x**2).sum(1), 2 * x), convex=True), [1.0])
for _ in range(2):
    rl.sample(problem, 1, scheme="explicit", step_size=0.1, warmup=1, draws=1, checkpoint="saved")
    rl.minimize(problem, checkpoint="saved")
"""
    python("-c", script, cwd=tmp_path)
