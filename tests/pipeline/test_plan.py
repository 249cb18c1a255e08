"""The jobs that a config asks for, and what each asks of the machine."""

import threading

import pytest
import yaml

from rkhs_langevin.pipeline.plan import Plan
from rkhs_langevin.pipeline.stages.compute import claim_device
from rkhs_langevin.pipeline.sweeps import read_config


def jobs(text):
    return Plan(read_config({"experiments": {"a": yaml.safe_load(text)}})).jobs


def settings_and_inputs(text):
    return {name: (job.params, job.inputs) for name, job in jobs(text).items()}


@pytest.mark.parametrize(
    ("change", "touched"),
    [
        ("{train: {seed: 1}}", {"a/train"}),
        ("{model: {lam: 0.5}}", {"a/train", "a/minimum", "a/measure"}),
        ("{spectrum: {decay: 3}}", {"a/spectrum"}),
        ("{dataset: {noise: 1}}", {"a/dataset"}),
        ("{description: new}", {"a", "index"}),
        ("{train: {threads: 2, checkpoint_seconds: 1, batch_size: 3}}", set()),
    ],
)
def test_a_key_reaches_only_the_jobs_that_use_it(change, touched):
    before = settings_and_inputs("{}")
    after = settings_and_inputs(change)
    assert {name for name in before if before[name] != after[name]} == touched


def test_runs_do_not_share_a_job_whose_default_another_section_changes():
    planned = jobs("{spectrum: {family: [power_law, rbf]}}").values()
    assert [job.settings["dataset"]["scaling"] for job in planned if job.stage == "dataset"] == ["none", "standard"]


def test_resources_follow_the_size_of_a_job():
    small = jobs("{}")["a/train"]
    large = jobs("{dataset: {rows: 1e6}, spectrum: {n_modes: 512}, train: {backend: torch}}")["a/train"]
    assert (small.gpu, large.gpu, small.threads) == (0, 1, 1)
    assert large.mem_mb > 8 * 512 > small.mem_mb
    assert large.runtime > small.runtime


def test_two_jobs_never_hold_the_same_gpu(tmp_path):
    devices = {f"{tmp_path.name}-{i}": f"cuda:{i}" for i in range(2)}
    claimed = []

    def third():
        with claim_device(devices) as device:
            claimed.append(device)

    with claim_device(devices) as first:
        with claim_device(devices) as second:
            waiting = threading.Thread(target=third)
            waiting.start()
            waiting.join(0.5)
            assert (first, second, claimed) == ("cuda:0", "cuda:1", [])
        waiting.join(10)
        assert claimed == ["cuda:1"]
