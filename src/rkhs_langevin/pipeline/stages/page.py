"""The page stage, for one experiment or for the studies."""

import xarray as xr

from rkhs_langevin.pipeline.settings import JobSettings
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.report.automatic import automatic_page
from rkhs_langevin.report.experiment import experiment_page
from rkhs_langevin.report.overview import studies_page
from rkhs_langevin.report.page import Page, write_page
from rkhs_langevin.storage.netcdf import load


def run(task: Task) -> None:
    """Write the page, and a folder with its figures."""
    results = {str(path): load(path) for path in task.inputs["files"]}
    is_experiment = "runs" in task.settings
    page = _page_of_experiment(task.settings, results) if is_experiment else studies_page(list(results.values()))
    write_page(page, task.output, figures=f"figures/{task.settings['name']}", home="index.html")


def _page_of_experiment(settings: JobSettings, results: dict[str, xr.DataTree]) -> Page:
    runs = []
    for entry in settings["runs"]:
        files = {kind: results[path] for kind, path in entry["files"].items()}
        runs.append((entry["swept"], files))
    is_automatic = "fit" in settings["runs"][0]["files"]
    build = automatic_page if is_automatic else experiment_page
    return build(settings["name"], settings["description"], runs)
