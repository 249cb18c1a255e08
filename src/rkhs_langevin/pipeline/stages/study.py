"""The study stage, which runs one of `rkhs_langevin.studies`."""

import time
from importlib import import_module

from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.pipeline.stages.plugins import resolve
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.studies.lab import Lab


def run(task: Task) -> None:
    """Write a `study` file with its claims and charts. The study's docstring gives its title and method."""
    began = time.perf_counter()
    settings = task.settings
    study = import_module(f"rkhs_langevin.studies.{settings['study']}")
    options = _options(task)
    findings = study.run(Lab(settings["effort"], settings["seed"]), **options)
    title, _, method = str(study.__doc__).partition("\n")
    seconds = time.perf_counter() - began
    task.save(
        findings.to_tree(),
        "study",
        seed=settings["seed"],
        title=title.rstrip("."),
        method=" ".join(method.split()),
        seconds=seconds,
    )


def _options(task: Task) -> dict[str, object]:
    """The keywords of the study's `run`. Only `schemes` takes any."""
    options: dict[str, object] = {}
    if "schemes" in task.settings:
        options["schemes"] = [resolve(name, SCHEMES) for name in task.settings["schemes"]]
    if "problem" in task.settings:
        setup = Setup(task)
        options["problem"] = setup.problem
        options["beta"] = setup.beta
    return options
