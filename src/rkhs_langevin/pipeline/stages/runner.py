"""The entry point of Snakemake's script: it runs one job's stage, and keeps its log."""

import json
import logging
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.pipeline.settings import JobInputs
from rkhs_langevin.pipeline.stages.reads import noting_reads
from rkhs_langevin.pipeline.stages.task import Task

if TYPE_CHECKING:
    from snakemake.script import Snakemake


def run_job(snakemake: "Snakemake") -> None:
    """A failure that the user can mend ends the job with one line, and no traceback."""
    began = time.perf_counter()
    log = Path(snakemake.log[0])
    _log_warnings_to(log)
    task = _task_for(snakemake)
    _remove_partial_files(task.output)
    try:
        _run_stage(snakemake.params.stage, task)
    except (InputError, DivergenceError, OSError, MemoryError) as error:
        logging.error("error: %s: %s", task.output, error)
        sys.exit(1)
    with log.open("a", encoding="utf-8") as file:
        file.write(f"wrote {task.output} in {time.perf_counter() - began:.1f} s\n")


def _log_warnings_to(log: Path) -> None:
    handlers: list[logging.Handler] = [logging.FileHandler(log, "w", "utf-8"), logging.StreamHandler()]
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=handlers)
    logging.captureWarnings(True)


def _task_for(snakemake: "Snakemake") -> Task:
    return Task(
        settings=json.loads(snakemake.params.settings),
        inputs=cast(JobInputs, dict(snakemake.input.items())),
        output=Path(snakemake.output[0]),
        threads=snakemake.threads,
        checkpoint_seconds=float(snakemake.resources.get("checkpoint_ms", 0)) / 1000,
    )


def _remove_partial_files(output: Path) -> None:
    """A job that was killed while it wrote leaves one."""
    for leftover in output.parent.glob(f".{output.name}.*.partial"):
        leftover.unlink()


def _run_stage(name: str, task: Task) -> None:
    stage = import_module(f"rkhs_langevin.pipeline.stages.{name}")
    if "manifest" not in task.inputs:
        stage.run(task)
        return
    with noting_reads(Path(task.inputs["manifest"])):
        stage.run(task)
    task.output.touch()  # the manifest has just been written, and an input must not be newer
