"""Reading a config: its sweeps, its keywords and its mistakes."""

import contextlib
import re
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, python
from hypothesis import given
from hypothesis import strategies as st

import rkhs_langevin as rl
from rkhs_langevin.pipeline import config
from rkhs_langevin.pipeline.plan import Plan
from rkhs_langevin.pipeline.sections.model import CONFIG_LOSSES
from rkhs_langevin.pipeline.sections.spectrum import CLOSED_FORMS
from rkhs_langevin.pipeline.sweeps import read_config


def one(text):
    return {"experiments": {"a": yaml.safe_load(text)}}


def jobs(text):
    return {name: (job.params, job.inputs) for name, job in Plan(read_config(one(text))).jobs.items()}


def test_lists_are_sweeps_and_exponents_are_numbers():
    text = "{model: {lam: [1e-3, 1e-2]}, train: {draws: 1e3, algorithm: [gld, sgld], batch_size: [4, 8]}}"
    runs = read_config(one(text)).experiments["a"]
    points = {(run.config.model.lam, run.config.train.batch_size, run.config.train.draws) for run in runs}
    assert points == {(lam, batch, 1000) for lam in (1e-3, 1e-2) for batch in (None, 4, 8)}
    assert len(runs) == 6


def test_keywords_are_read_in_any_case_and_names_are_not():
    typed = "{description: RBF, spectrum: {family: RBF}, model: {loss: Welsch}, train: {algorithm: [GLD, SGLD]}}"
    assert jobs(typed) == jobs(typed.lower().replace("description: rbf", "description: RBF"))
    assert read_config(one(typed)).experiments["a"][0].config.description == "RBF"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{train: {step_sise: 1}}", "experiments.a.train.step_sise: unknown key 'step_sise'; did you mean 'step_size'"),
        ("{trian: {}}", "did you mean 'train'"),
        ("{lam: 1}", "belongs under model"),
        ("{spectrum: {family: matren}}", "spectrum.family: .* did you mean 'matern'"),
        ("{model: {loss: savege}}", "model.loss: .* did you mean 'savage'"),
        ("{model: {lam: [1, -1]}}", r"model.lam: .*\(it is -1\)"),
        ("{model: {lam: .nan}}", "model.lam: .*finite"),
        ("{train: {chains: yes}}", "train.chains: should be a number"),
        ("{train: {chains: 2.5}}", "train.chains"),
        ("{train: {chains: []}}", "empty sweep"),
        ("{train: {scheme: hmc, algorithm: sgld}}", "needs `algorithm: gld`"),
        ("{train: {device: cuda}}", "needs `backend: torch`"),
        ("{model: {loss: savage}}", "is for classification"),
        ("{model: {loss: poisson}}", "is for counts"),
        ("{model: {loss: flipped_probit}}", "unknown value 'flipped_probit'"),
        ("{dataset: {file: absent.csv, target: y}}", "no file data/raw/absent.csv"),
        ("{dataset: {rows: 1e12}}", "dataset.rows"),
        ("{train: {scheme: 'absent.py:step'}}", "no file absent.py"),
        (f"{{train: {{seed: {list(range(99))}}}, dataset: {{seed: {list(range(99))}}}}}", "past 1,000 runs"),
        ("{description: [[[[[[[[[1]]]]]]]]]}", "nests deeper"),
    ],
)
def test_mistakes_name_the_key_and_the_nearest_valid_one(text, message):
    with pytest.raises(rl.InputError, match=message):
        read_config(one(text))


@pytest.mark.parametrize("name", ["../up", "a/b", "a b", "$(ls)", "a;b", ".", "", "index", "a\n", "{x}"])
def test_experiment_names_cannot_leave_their_folder_or_reach_a_shell(name):
    with pytest.raises(rl.InputError, match="experiment name"):
        read_config({"experiments": {name: {}}})


def test_an_explosion_of_aliases_is_refused():
    level = [1] * 100
    for _ in range(4):
        level = [level] * 100
    with pytest.raises(rl.InputError, match="100,000 values"):
        read_config({"experiments": {"a": {"description": level}}})


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
KEYS = [
    (section, key)
    for section, field in config.RunConfig.model_fields.items()
    for key in getattr(field.annotation, "model_fields", ())
]


@pytest.mark.parametrize(("section", "key"), KEYS)
@given(value=VALUES)
def test_any_value_gives_safe_jobs_or_a_clear_error(section, key, value):
    with contextlib.suppress(rl.InputError):
        names = Plan(read_config({"experiments": {"a": {section: {key: value}}}})).jobs
        assert all(re.fullmatch(r"index|a|a/(parts/)?[a-z][\w.=-]*", name) for name in names)


@pytest.mark.parametrize("name", ["config", "full"])
def test_the_shipped_configs_are_valid(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    project = read_config(yaml.safe_load(Path(f"config/{name}.yaml").read_text()))
    assert len(Plan(project).names("study")) == len(config.STUDIES)


def test_the_configs_names_are_the_librarys():
    assert set(CONFIG_LOSSES) == set(rl.losses.BY_NAME) - {"flipped_probit"}
    assert set(CLOSED_FORMS) == set(rl.bases.BY_NAME)


def test_reading_a_config_loads_no_slow_library():
    script = """
import sys, yaml
import rkhs_langevin.pipeline.config_files
from rkhs_langevin.pipeline.plan import Plan
from rkhs_langevin.pipeline.sweeps import read_config

with open("config/config.yaml", encoding="utf-8") as file:
    plan = Plan(read_config(yaml.safe_load(file)))
for job in plan.jobs.values():
    job.code, job.sources, job.runtime

import scipy
slow = {"numba", "xarray", "pandas", "torch", *(f"scipy.{name}" for name in scipy.submodules)}
print(sorted(slow & set(sys.modules)))
"""
    assert python("-c", script, cwd=ROOT).stdout.strip() == "[]"
