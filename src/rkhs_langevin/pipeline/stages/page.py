"""Writes the page of one experiment, or of the studies."""

from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.report.automatic import automatic_page
from rkhs_langevin.report.experiment import experiment_page
from rkhs_langevin.report.overview import studies_page
from rkhs_langevin.report.page import write_page
from rkhs_langevin.storage.netcdf import load


def run(task: Task) -> None:
    name, trees = task.settings["name"], {str(path): load(path) for path in task.inputs["files"]}
    if "runs" in task.settings:
        runs = [
            (run["swept"], {stage: trees[path] for stage, path in run["files"].items()})
            for run in task.settings["runs"]
        ]
        build = automatic_page if "fit" in runs[0][1] else experiment_page
        page = build(name, task.settings["description"], runs)
    else:
        page = studies_page(list(trees.values()))
    write_page(page, task.output, figures=f"figures/{name}", home="index.html")
