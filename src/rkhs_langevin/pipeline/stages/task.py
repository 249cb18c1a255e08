"""A job as a stage sees it, and the entry point of Snakemake's script."""

import json
import logging
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.pipeline.stages.reads import noting_reads


@dataclass
class Task:
    settings: dict[str, Any]
    inputs: dict[str, Any]
    output: Path
    threads: int = 1
    checkpoint_seconds: float = 300.0

    def save(self, data: Any, kind: str, seed: int | None = None, **attrs: Any) -> None:
        from rkhs_langevin.storage.netcdf import save

        save(data, self.output, kind, config=self.settings, **({} if seed is None else {"seed": seed}), **attrs)


def run_job(snakemake: Any) -> None:
    log = Path(snakemake.log[0])
    logging.basicConfig(
        level=logging.WARNING,
        format="%(message)s",
        handlers=[logging.FileHandler(log, "w", "utf-8"), logging.StreamHandler()],
    )
    logging.captureWarnings(True)
    settings, began = json.loads(snakemake.params.settings), time.perf_counter()
    seconds = float(snakemake.resources.get("checkpoint_ms", 0)) / 1000
    task = Task(settings, dict(snakemake.input.items()), Path(snakemake.output[0]), snakemake.threads, seconds)
    for leftover in task.output.parent.glob(f".{task.output.name}.*.partial"):  # from a job that was killed
        leftover.unlink()
    stage = import_module(f"rkhs_langevin.pipeline.stages.{snakemake.params.stage}")
    manifest = task.inputs.get("manifest")
    try:
        with noting_reads(Path(manifest)) if manifest else nullcontext():
            stage.run(task)
        if manifest:
            task.output.touch()  # the manifest has just been written, and an input must not be newer
    except (InputError, DivergenceError, OSError, MemoryError) as error:
        logging.error("error: %s: %s", task.output, error)
        sys.exit(1)
    with log.open("a", encoding="utf-8") as file:
        file.write(f"wrote {task.output} in {time.perf_counter() - began:.1f} s\n")
