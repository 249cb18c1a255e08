"""Names in a config stay as typed, through Snakemake and the Snakefile that `init` has always written."""

import json
import re

import pytest
from helpers import python

SNAKEFILE = """
from rkhs_langevin.scaffold import rules_file

if not workflow.overwrite_configfiles:
    configfile: "config/config.yaml"
{edit}
include: rules_file()

import json
print("PLAN", json.dumps({{name: job.settings for name, job in plan.jobs.items()}}))
"""
NAMES = ["1.10", "2020_01", "no", "007", "1e3", "12:30", "2024-01-31", "0x1F", "True"]


@pytest.fixture
def snakemake(tmp_path):
    def run(config, *arguments, edit=""):
        for name, text in {"config/config.yaml": config, "data/raw/1.10": "z,y\n1,2\n"}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        (tmp_path / "Snakefile").write_text(SNAKEFILE.format(edit=edit))
        result = python("-m", "snakemake", "--list-target-rules", *arguments, cwd=tmp_path, check=False)
        if result.returncode:
            return result.stderr
        return json.loads(re.search(r"PLAN (.*)", result.stdout)[1])

    return run


def test_names_stay_as_typed_and_numbers_stay_numbers(snakemake):
    config = f"""
experiments:
  007: &first
    dataset: &table {{file: 1.10, target: 1.10, positive: no, drop: [{", ".join(NAMES)}], missing: [NULL, -999.0]}}
    train: {{draws: 1_000, thin: 1E2, seed: 0x1F, warmup: 010, step_size: [null, .5]}}
    reference: {{temper: no}}
    model: {{loss: welsch}}
  7: {{<<: *first, dataset: {{<<: *table, target: 2020_01}}}}
  no:
  off:
  null:
studies: {{run: [schemes], problem: 007}}
"""
    jobs = snakemake(config)
    assert list(jobs["index"]["results"]) == ["007", "7", "no", "off", "null"]
    dataset = jobs["007/dataset"]["dataset"]
    assert [dataset[key] for key in ("target", "positive", "drop", "missing")] == [
        "1.10",
        "no",
        NAMES,
        ["NULL", "-999.0"],
    ]
    assert jobs["7/dataset"]["dataset"]["target"] == "2020_01"
    assert jobs["studies/schemes"]["problem"] == "007"
    train = jobs["007/train"]["train"]
    assert [train[key] for key in ("draws", "thin", "seed", "warmup", "step_size")] == [1000, 100, 31, 10, None]
    assert jobs["007/train.train-step_size=0.5"]["train"]["step_size"] == 0.5
    assert jobs["007/reference"]["reference"]["temper"] is False


def test_files_and_the_command_line_merge_in_order_as_typed(snakemake, tmp_path):
    (tmp_path / "a.yaml").write_text("experiments: {007: {dataset: {file: 1.10, target: a}, train: {step_size: 1}}}")
    (tmp_path / "b.json").write_text('{\n\t"experiments": {"007": {"dataset": {"target": 1.10, "sheet": "a"}}}\n}')
    override = "experiments={007: {dataset: {sheet: 2020_01}, train: {step_size: null}}}"
    jobs = snakemake("experiments: {unused: }", "--configfile", "a.yaml", "b.json", "--config", override)
    assert list(jobs["index"]["results"]) == ["007"]
    assert [jobs["007/dataset"]["dataset"][key] for key in ("target", "sheet")] == ["1.10", "2020_01"]
    assert jobs["007/train"]["train"]["step_size"] is None


def test_a_snakefile_may_still_edit_its_config(snakemake):
    config = "experiments: {007: {dataset: {file: 1.10, target: 1.10}, train: {draws: 5}}, gone: }"
    edit = "config['experiments'][7]['train']['draws'] = 6\ndel config['experiments']['gone']\nconfig['studies'] = {}"
    jobs = snakemake(config, edit=edit)
    assert list(jobs["index"]["results"]) == ["007"]
    assert jobs["007/dataset"]["dataset"]["target"] == "1.10"
    assert jobs["007/train"]["train"]["draws"] == 6
    assert "studies" in jobs


def test_a_snakefile_may_still_change_its_folder(snakemake):
    jobs = snakemake("experiments: {007: }", edit="workdir: 'elsewhere'")
    assert list(jobs["index"]["results"]) == ["007"]


def test_a_template_is_still_rendered(snakemake):
    jobs = snakemake("__use_yte__: true\nexperiments:\n  a:\n    train:\n      draws: ?2 * 3\n")
    assert jobs["a/train"]["train"]["draws"] == 6


@pytest.mark.parametrize(
    ("config", "arguments", "message"),
    [
        (
            "experiments:\n  a:\n    model: {lam: 1}\n    train: {}\n    'model': {beta: 2}\n",
            [],
            "config/config.yaml, line 5: the key 'model' is doubled; it is also on line 3",
        ),
        ("experiments:", ["--config", "experiments={a: {}, a: {}}"], "--config experiments, line 1: the key 'a' is"),
    ],
    ids=["file", "command line"],
)
def test_a_doubled_key_is_refused_with_its_line(snakemake, config, arguments, message):
    assert message in snakemake(config, *arguments)
