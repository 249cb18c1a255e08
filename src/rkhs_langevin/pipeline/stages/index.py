"""The index stage: every experiment's and study's verdict, in one place."""

from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.report.overview import claims_table, front_page
from rkhs_langevin.report.page import write_page
from rkhs_langevin.storage.netcdf import load
from rkhs_langevin.tables.spreadsheet import write_csv


def run(task: Task) -> None:
    """Write the front page, and claims.csv beside it."""
    results = {name: [load(path) for path in paths] for name, paths in task.settings["results"].items()}
    studies = [load(path, "study") for path in task.inputs.get("studies", [])]
    write_csv(claims_table(studies), task.output.with_name("claims.csv"))
    write_page(front_page(results, task.settings["descriptions"], studies), task.output)
