"""One job of the workflow. The rules under workflow/ read its attributes by name."""

import json
import math
from dataclasses import dataclass, field
from typing import Literal

from rkhs_langevin.pipeline.code_digest import code_digest
from rkhs_langevin.pipeline.costs import JobCost
from rkhs_langevin.pipeline.sections.compute import ComputeConfig
from rkhs_langevin.pipeline.settings import JobInputs, JobSettings
from rkhs_langevin.pipeline.sources import users_modules

# Each is the name of a module in `stages`.
StageName = Literal[
    "dataset", "spectrum", "train", "merge", "minimize", "reference", "measure", "fit", "study", "page", "index"
]

USERS_INPUTS = ("table", "kernel_code", "model_code", "scheme_code")  # the others are results of earlier jobs

SECONDS_PER_THREAD = 300  # of work that earn a job another thread; short jobs do better side by side
MOST_JOB_THREADS = 16  # by default, so that a job still fits on an ordinary node
BASE_MEGABYTES = 1000  # for Python and the libraries
BASE_MINUTES = 10  # for starting and compiling
RUNTIME_MARGIN = 3  # times the estimate, since a cluster kills a job that overruns


@dataclass(frozen=True)
class Job:
    """A stage, what it is told and what it reads. `compute` is the section of a job that runs chains."""

    stage: StageName
    settings: JobSettings
    inputs: JobInputs
    cost: JobCost = field(default_factory=JobCost)
    compute: ComputeConfig | None = None

    @property
    def params(self) -> str:
        """The settings as JSON. Snakemake reruns the job when they change."""
        return json.dumps(self.settings)

    @property
    def code(self) -> str:
        """A digest of this package's code that the job can reach. Snakemake reruns the job when it changes."""
        modules = [f"rkhs_langevin.pipeline.stages.{self.stage}"]
        if self.stage == "study":  # that stage imports its study by a computed name
            modules.append(f"rkhs_langevin.studies.{self.settings['study']}")
        return code_digest(tuple(modules), self.plugins)

    @property
    def plugins(self) -> tuple[str, ...]:
        """The user's Python files that the config names for this job."""
        return (
            *self.inputs.get("kernel_code", []),
            *self.inputs.get("model_code", []),
            *self.inputs.get("scheme_code", []),
        )

    @property
    def sources(self) -> list[str]:
        """The user's files that are known before the job runs: its table, its plugins and their imports."""
        files = set(self.plugins)
        for plugin in self.plugins:
            files.update(users_modules(plugin))
        if "table" in self.inputs:
            files.add(self.inputs["table"])
        return sorted(files)

    @property
    def threads(self) -> int:
        """Those that the config asks for, else more for a longer job."""
        if self.compute and self.compute.threads:
            return self.compute.threads
        return min(MOST_JOB_THREADS, 1 + int(self.cost.seconds / SECONDS_PER_THREAD))

    @property
    def mem_mb(self) -> int:
        """The memory to ask for, in megabytes."""
        return math.ceil(BASE_MEGABYTES + self.cost.megabytes)

    @property
    def runtime(self) -> int:
        """The time to ask for, in minutes."""
        minutes = self.cost.seconds / 60 / self.threads
        return math.ceil(BASE_MINUTES + RUNTIME_MARGIN * minutes)

    @property
    def gpu(self) -> int:
        """The number of GPUs to ask for."""
        return 1 if self.compute and self.compute.uses_gpu else 0

    @property
    def checkpoint_ms(self) -> int:
        """A resource and not a parameter, since changing a parameter would rerun the job."""
        return round(1000 * self.compute.checkpoint_seconds) if self.compute else 0
