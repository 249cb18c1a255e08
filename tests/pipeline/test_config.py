import contextlib
import re
import threading
from pathlib import Path

import pytest
import yaml
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

import rkhs_langevin as rl
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.pipeline import config, plan
from rkhs_langevin.pipeline.imports import module_files
from rkhs_langevin.pipeline.plan import Plan
from rkhs_langevin.pipeline.stages.compute import claim_device
from rkhs_langevin.pipeline.sweeps import read_config


def one(text):
    return {"experiments": {"a": yaml.safe_load(text)}}


def jobs(text):
    return {name: (job.params, job.inputs) for name, job in Plan(read_config(one(text))).jobs.items()}


def test_lists_are_sweeps_and_exponents_are_numbers():
    runs = read_config(
        one("{model: {lam: [1e-3, 1e-2]}, train: {draws: 1e3, algorithm: [gld, sgld], batch_size: [4, 8]}}")
    ).experiments["a"]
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
    before, after = jobs("{}"), jobs(change)
    assert {name for name in before if before[name] != after[name]} == touched


@pytest.mark.parametrize(
    ("module", "touched"),
    [
        ("inference.langevin.schemes", {"train", "measure", "minimize"}),
        ("inference.annealing.annealer", {"minimize"}),
        ("pipeline.synthetic", {"dataset", "measure"}),
        ("spectra.kernels", {"spectrum", "train", "measure", "minimize"}),
        ("report.drawing", {"page", "index"}),
        ("cli", set()),
        ("spectra", {"spectrum", "train", "measure", "minimize"}),  # a package's __init__.py
    ],
)
def test_an_edit_reaches_only_the_stages_that_import_it(module, touched, monkeypatch):
    def digests():
        plan.code_digest.cache_clear()
        return {job.stage: job.code for job in Plan(read_config(one("{}"))).jobs.values()}

    before = digests()
    source = plan._source
    edited = module_files(f"rkhs_langevin.{module}")[-1]
    monkeypatch.setattr(plan, "_source", lambda file: source(file) + b"#" if file == edited else source(file))
    changed = {stage for stage, digest in digests().items() if digest != before[stage]}
    plan.code_digest.cache_clear()
    assert changed == touched


@pytest.mark.parametrize("name", ["config", "full"])
def test_the_shipped_configs_are_valid(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert len(Plan(read_config(yaml.safe_load(Path(f"config/{name}.yaml").read_text()))).names("study")) == len(
        config.STUDIES
    )


def test_the_configs_names_are_the_librarys():
    assert set(config.LOSSES) == set(rl.losses.BY_NAME) - {"flipped_probit"}
    assert set(config.LABEL_LOSSES) == {name for name, loss in rl.losses.BY_NAME.items() if loss.target == "label"} - {
        "flipped_probit"
    }
    assert set(config.CLOSED_FORMS) == set(rl.bases.BY_NAME)
    assert set(config.SCHEMES) == {*SCHEMES, "hmc", "preconditioned"}


def test_resources_follow_the_size_of_a_job():
    small, large = (
        Plan(read_config(one(text))).jobs["a/train"]
        for text in ("{}", "{dataset: {rows: 1e6}, spectrum: {n_modes: 512}, train: {backend: torch}}")
    )
    assert (small.gpu, large.gpu, small.threads) == (0, 1, 1)
    assert large.mem_mb > 8 * 512 > small.mem_mb
    assert large.runtime > small.runtime


def test_two_jobs_never_hold_the_same_gpu(tmp_path):
    devices, claimed = {f"{tmp_path.name}-{i}": f"cuda:{i}" for i in range(2)}, []

    def third():
        with claim_device(devices) as device:
            claimed.append(device)

    with claim_device(devices) as first:
        with claim_device(devices) as second:
            (waiting := threading.Thread(target=third)).start()
            waiting.join(0.5)
            assert (first, second, claimed) == ("cuda:0", "cuda:1", [])
        waiting.join(10)
        assert claimed == ["cuda:1"]
