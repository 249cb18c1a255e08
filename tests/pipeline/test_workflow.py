"""One small project, built once by Snakemake and then examined."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from helpers import ROOT, python
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import rkhs_langevin as rl
from rkhs_langevin.inference.convergence import MEASURE_THRESHOLDS
from rkhs_langevin.scaffold import create_project
from rkhs_langevin.storage.netcdf import json_attr

pytestmark = pytest.mark.xdist_group("workflow")

NASTY = "<script>alert('$x^$')</script>"
CONFIG = f"""
experiments:
  exact:
    description: "{NASTY}"
    spectrum: {{n_modes: 4}}
    model: {{lam: 1e-2}}
    train: {{algorithm: sgld, draws: 500, thin: 20, jobs: [1, 2]}}
  own:
    spectrum: {{family: custom, kernel: "mine.py:kernel", n_modes: 2}}
    dataset: {{file: table.csv, target: y, drop: [label]}}
    model: {{loss: "mine.py:Wide", scale: 2}}
    train: {{scheme: "examples/crank_nicolson.py:crank_nicolson", draws: 20, warmup: 0, step_size: 1e-3}}
    reference: {{max_steps: 0}}
    minimize: {{chains: 4, patience: 1}}
  automatic:
    dataset: {{file: table.csv, target: label}}
studies: {{run: [galerkin], effort: 0.2}}
"""
PLUGINS = """
import numpy as np
import rkhs_langevin as rl

def kernel(a, b):
    return np.exp(-((a[:, None] - b) ** 2).sum(2) / 2)

class Wide(rl.losses.Welsch):
    pass
"""


def snakemake(folder, *arguments, check=True):
    result = python("-m", "snakemake", *arguments, "--cores", "2", "--configfile", "mine.yaml", cwd=folder, check=check)
    return result.stdout + result.stderr


def planned(folder):
    printed = snakemake(folder, "--dry-run")
    return set(re.findall(r"output: (?:data/derived|reports)/([\w/.=-]+?)\.(?:nc|html)", printed))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my project")
    create_project(folder)
    z = np.random.default_rng(0).uniform(10, 20, 80)
    table = pd.DataFrame({NASTY: z, "y": np.sin(z), "label": np.where(z > 15, "high", "low")})
    table.to_csv(folder / "data/raw/table.csv", sep=";", decimal=",", index=False)
    (folder / "mine.yaml").write_text(CONFIG)
    (folder / "mine.py").write_text(PLUGINS)
    snakemake(folder)
    return folder


def test_only_the_users_experiments_run_and_a_second_run_has_nothing_to_do(project):
    assert {path.name for path in (project / "data/derived").iterdir()} == {"exact", "own", "automatic", "studies"}
    assert "Nothing to be done" in snakemake(project)


def test_every_file_says_what_it_is(project):
    for path in (project / "data/derived").rglob("*.nc"):
        assert {"kind", "config", "seed", "package_version", "format_version"} <= set(rl.load(path).attrs)


def test_a_split_run_equals_the_whole_one(project):
    whole, split = (rl.load(project / f"data/derived/exact/train.train-jobs={jobs}.nc") for jobs in (1, 2))
    xr.testing.assert_allclose(whole, split, atol=1e-12)


def test_the_measured_law_is_the_schemes_exact_one(project):
    measure = rl.load(project / "data/derived/exact/measure.train-jobs=1.nc")
    table = measure["expectations"]
    distances = json_attr(measure, "summary")["distances"]
    assert measure.attrs["converged"]
    assert (abs(table["mean"] - table["scheme"]) < 5 * np.hypot(table["error"], table["scheme_error"])).all()
    assert distances["scheme"]["variance"] < 0.1 < distances["pi"]["variance"]


def test_scaling_comes_from_the_training_rows_alone(project):
    data = rl.load(project / "data/derived/own/dataset.nc")
    train = data["inputs"].values[~data["test"].values]
    assert [train.mean(), train.std()] == pytest.approx([0, 1])
    assert abs(data["inputs"].values.mean()) > 1e-4


def test_a_run_that_has_not_converged_says_so_on_top(project):
    for page in ("own", "index"):
        assert "Not converged" in (project / f"reports/{page}.html").read_text().split("<main>")[0]
    assert "Not converged" not in (project / "reports/exact.html").read_text()


def test_a_verdict_is_stored_with_its_thresholds(project):
    summary = json_attr(rl.load(project / "data/derived/own/measure.nc"), "summary")
    assert (summary["target_ess"], summary["target_rhat"]) == MEASURE_THRESHOLDS
    model_file = project / "data/derived/automatic/model.nc"
    assert json_attr(rl.load(model_file), "summary")["diagnostics"] == rl.load_estimator(model_file).diagnostics_


def test_claims_are_listed(project):
    claims = pd.read_csv(project / "reports/claims.csv")
    assert list(claims) == ["claim", "source", "predicted", "measured", "low", "high", "verdict"]
    assert set(claims["verdict"]) == {"holds"}


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("mine.yaml", "draws: 20", "draws: 21", {"own/train", "own/measure", "own", "index"}),
        ("examples/crank_nicolson.py", "/ 2)", "/ 2.0)", {"own/train", "own/measure", "own", "index"}),
        (
            "data/raw/table.csv",
            "high",
            "top",
            {
                "automatic/model",
                "automatic",
                "index",
                "own",
                *(f"own/{name}" for name in ("dataset", "spectrum", "train", "minimum", "measure")),
            },
        ),
    ],
)
def test_a_change_reruns_what_depends_on_it_and_nothing_else(project, file, old, new, expected):
    path = project / file
    text = path.read_text()
    times = path.stat()
    path.write_text(text.replace(old, new))
    try:
        assert planned(project) == expected
    finally:
        path.write_text(text)
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def test_snakemakes_own_report(project):
    snakemake(project, "--report", "report.html")
    assert "variances.pdf" in (project / "report.html").read_text()


@pytest.mark.parametrize(
    ("train", "message"),
    [("{step_sise: 1}", "did you mean 'step_size'"), ("{step_size: 1000}", "a stable step_size is")],
)
def test_a_failure_names_its_cause_and_leaves_no_output(train, message, tmp_path):
    create_project(tmp_path)
    (tmp_path / "mine.yaml").write_text(f"experiments: {{a: {{train: {train}}}}}")
    output = snakemake(tmp_path, "train", check=False)
    assert message in output
    assert "Traceback" not in output
    assert not (tmp_path / "data/derived/a/train.nc").exists()


def test_breast_cancer_is_within_two_points_of_a_tuned_svc(tmp_path):
    create_project(tmp_path)
    shipped = yaml.safe_load((ROOT / "config/config.yaml").read_text())["experiments"]["breast_cancer"]
    shipped |= {"train": {"thin": 20}, "reference": {"max_steps": 0}}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"experiments": {"a": shipped}}))
    snakemake(tmp_path, "measure")
    data, measure = (rl.load(tmp_path / f"data/derived/a/{name}.nc") for name in ("dataset", "measure"))
    z, y, test = (data[name].values for name in ("inputs", "y", "test"))
    svc = GridSearchCV(SVC(), {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-3, 0, 4)}).fit(z[~test], y[~test])
    assert json_attr(measure, "summary")["test_error"]["accuracy"] >= svc.score(z[test], y[test]) - 0.02


def watch_for_trouble(page):
    """A list that gains each console message, error, dialog and request beyond the page itself."""
    trouble = []

    def on_dialog(dialog):
        trouble.append("a script ran")
        dialog.dismiss()

    def on_request(request):
        if not request.is_navigation_request() and not request.url.startswith("data:"):
            trouble.append(request.url)

    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", on_dialog)
    page.on("request", on_request)
    return trouble


def test_pages_draw_offline_on_a_phone_without_errors(project):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 375, "height": 700})
        trouble = watch_for_trouble(page)
        for name, figures in {"index": 0, "exact": 8, "own": 8, "automatic": 3, "studies": 2}.items():
            page.goto((project / f"reports/{name}.html").as_uri())
            assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 100).length") == figures
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
            links = page.evaluate("[...document.links].map(link => link.getAttribute('href').split('#')[0])")
            assert all((project / "reports" / link).exists() for link in links)
            assert sum(link.endswith((".pdf", ".csv")) for link in links) == 2 * figures
            assert (NASTY in page.inner_text("body")) == (name in ("index", "exact"))
        assert trouble == []
