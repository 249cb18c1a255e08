"""Runs one study, and stores its claims and charts."""

import time
from importlib import import_module
from typing import Any

from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.pipeline.stages.plugins import resolve
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.studies.lab import Lab


def run(task: Task) -> None:
    settings, began = task.settings, time.perf_counter()
    study = import_module(f"rkhs_langevin.studies.{settings['study']}")
    options: dict[str, Any] = {}
    if "schemes" in settings:
        options["schemes"] = [resolve(name, SCHEMES) for name in settings["schemes"]]
    if "problem" in settings:
        setup = Setup(task)
        options |= {"problem": setup.problem, "beta": setup.beta}
    findings = study.run(Lab(settings["effort"], settings["seed"]), **options)
    title, _, method = str(study.__doc__).partition("\n")
    described = {"title": title.rstrip("."), "method": " ".join(method.split()), "seconds": time.perf_counter() - began}
    task.save(findings.to_tree(), "study", settings["seed"], **described)
