"""The jobs that a config asks for. The rules under workflow/ read their inputs and settings from here."""

import hashlib
import json
import math
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from rkhs_langevin.inference.fingerprints.origins import PACKAGE
from rkhs_langevin.pipeline.config import CLOSED_FORMS, SYNTHETIC, ComputeConfig, RunConfig, StudiesConfig
from rkhs_langevin.pipeline.imports import imported_files, module_files
from rkhs_langevin.pipeline.sources import plugin_imports, users_modules
from rkhs_langevin.pipeline.sweeps import Project, Run, plugin_file, table_path

PROBLEM = ("dataset", "spectrum", "model")
OPERATIONAL = {"threads", "checkpoint_seconds"}  # settings that change no result, and so rerun nothing
PLUGIN_INPUTS = ("kernel_code", "model_code", "scheme_code")
USERS_INPUTS = ("table", *PLUGIN_INPUTS)  # the others are results of earlier jobs
FLOPS = 5e9  # a cautious speed for one core, for estimates


@dataclass
class Job:
    stage: str
    settings: dict[str, Any]
    inputs: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0  # estimates, on one core
    megabytes: float = 0.0
    compute: ComputeConfig | None = None

    @property
    def params(self) -> str:
        return json.dumps(self.settings)

    @property
    def code(self) -> str:
        modules = [f"rkhs_langevin.pipeline.stages.{self.stage}"]
        if self.stage == "study":
            modules.append(f"rkhs_langevin.studies.{self.settings['study']}")
        return code_digest(tuple(modules), tuple(self._files(PLUGIN_INPUTS)))

    @property
    def sources(self) -> list[str]:
        """The user's files that are known before the job runs: its table, its plugins and their imports."""
        modules = [module for plugin in self._files(PLUGIN_INPUTS) for module in users_modules(plugin)]
        return sorted({*self._files(USERS_INPUTS), *modules})

    def _files(self, names: tuple[str, ...]) -> list[str]:
        files: list[str] = []
        for name in names:
            paths = self.inputs.get(name, [])
            files += [paths] if isinstance(paths, str) else paths
        return files

    @property
    def threads(self) -> int:
        return (self.compute and self.compute.threads) or min(16, 1 + int(self.seconds / 300))

    @property
    def mem_mb(self) -> int:
        return math.ceil(1000 + self.megabytes)

    @property
    def runtime(self) -> int:
        return math.ceil(10 + self.seconds / 20 / self.threads)

    @property
    def gpu(self) -> int:
        return int(self.compute is not None and str(self.compute.device).startswith("cuda"))

    @property
    def checkpoint_ms(self) -> int:
        """A resource and not a parameter, since changing a parameter would rerun the job."""
        return round(1000 * self.compute.checkpoint_seconds) if self.compute else 0


def derived(name: str) -> str:
    return f"data/derived/{name}.nc"


def manifest_path(name: str) -> Path:
    output = Path(derived(name))
    return output.parent / "sources" / f"{output.stem}.json"


class Plan:
    """`jobs` is keyed by name: the output's path under data/derived/, or under reports/ for a page."""

    def __init__(self, project: Project) -> None:
        self.jobs: dict[str, Job] = {}
        pages = {name: [self._add_run(run) for run in runs] for name, runs in project.experiments.items()}
        for name, entries in pages.items():
            description = project.experiments[name][0].config.description
            files = sorted({path for entry in entries for path in entry["files"].values()})
            self.jobs[name] = Job("page", {"name": name, "description": description, "runs": entries}, {"files": files})
        studies = self._add_studies(project, project.studies) if project.studies else []
        results = {
            name: [entry["files"].get("measure") or entry["files"]["fit"] for entry in runs]
            for name, runs in pages.items()
        }
        if studies:
            self.jobs["studies"] = Job("page", {"name": "studies"}, {"files": studies})
        inputs = {"results": [path for paths in results.values() for path in paths], "studies": studies}
        descriptions = {name: self.jobs[name].settings["description"] for name in pages}
        self.jobs["index"] = Job("index", {"results": results, "descriptions": descriptions}, inputs)

    def names(self, *stages: str) -> list[str]:
        return [name for name, job in self.jobs.items() if job.stage in stages]

    def outputs(self, *stages: str) -> list[str]:
        return [derived(name) for name in self.names(*stages)]

    def pattern(self, stage: str) -> str:
        """Matches the names of a stage's jobs and nothing else."""
        return "|".join(map(re.escape, self.names(stage))) or "(?!)"

    def _add(self, run: Run, file: str, sections: tuple[str, ...], job: Job, suffix: str = "") -> str:
        name = f"{run.experiment}/{file}{run.label(*sections)}{suffix}"
        if self.jobs.setdefault(name, job).settings != job.settings:
            # A swept key of another section has changed a default here, such as the inputs' scaling.
            return self._add(
                run, file, sections, job, f"{suffix}-{hashlib.sha256(job.params.encode()).hexdigest()[:8]}"
            )
        return derived(name)

    def _add_run(self, run: Run) -> dict[str, Any]:
        config = run.config
        if config.model.kind == "auto":
            size = table_path(str(config.dataset.file)).stat().st_size / 1e6
            job = Job(
                "fit",
                _dump(config, "dataset"),
                {"table": str(table_path(str(config.dataset.file)))},
                600 + 10 * size,
                2000 + 20 * size,
            )
            return {"swept": run.swept, "files": {"fit": self._add(run, "model", ("dataset",), job)}}
        files, inputs = self._add_problem(run)
        rows, modes = _size(config)
        memory = 32e-6 * rows * modes

        def sampler(stage: str, section: str, steps: float, draws: float) -> Job:
            compute = getattr(config, section)
            chains, batch = getattr(compute, "chains", 24), getattr(compute, "batch_size", None) or rows
            estimates = (chains * steps * modes * (4 * batch + 50) / FLOPS, memory + 32e-6 * chains * draws * modes)
            return Job(stage, _dump(config, "model", section), inputs, *estimates, compute)

        files["train"] = self._add_train(
            run, sampler("train", "train", _steps(config), (config.train.draws or 1000) + 50)
        )
        if config.model.lam or config.model.lam0:
            job = sampler("minimize", "minimize", 500 * config.minimize.max_rounds, 50)
            files["minimum"] = self._add(run, "minimum", (*PROBLEM, "minimize"), job)
            if config.reference.max_steps and not (config.model.kind == "kernel" and config.model.loss == "squared"):
                job = sampler("reference", "reference", config.reference.max_steps, 2000)
                files["reference"] = self._add(run, "reference", (*PROBLEM, "reference"), job)
        draws = config.train.chains * (config.train.draws or 1000)
        scheme_file = {"scheme_code": path} if (path := plugin_file(config.train.scheme)) else {}
        settings = {**_dump(config, "model"), "scheme": config.train.scheme}
        job = Job(
            "measure",
            settings,
            {**inputs, **files, **scheme_file},
            4 * draws * rows * modes / FLOPS,
            memory + 48e-6 * draws * modes,
        )
        files["measure"] = self._add(run, "measure", (*PROBLEM, "train", "minimize", "reference"), job)
        return {
            "swept": run.swept,
            "files": {name: path for name, path in files.items() if name not in ("train", "reference")},
        }

    def _add_problem(self, run: Run) -> tuple[dict[str, str], dict[str, Any]]:
        """The dataset's and spectrum's files, and those together with the user's code that defines the problem."""
        config, files = run.config, {}
        rows, modes = _size(config)
        if config.model.kind != "objective":
            table = {"table": str(table_path(config.dataset.file))} if config.dataset.file else {}
            job = Job("dataset", _dump(config, "dataset"), table, rows / 1e4, 1e-3 * rows)
            files["dataset"] = self._add(run, "dataset", ("dataset",), job)
        kernel = {"kernel_code": path} if (path := plugin_file(config.spectrum.kernel)) else {}
        settings, sections = _dump(config, "spectrum"), ("spectrum",)
        job = Job("spectrum", settings, kernel)
        if config.model.kind == "network":
            settings["spectrum"] |= {"family": "power_law", "n_modes": config.model.width}
        if config.model.kind != "kernel":
            settings["dimension"] = 1
        elif config.spectrum.family in CLOSED_FORMS and config.dataset.kind in SYNTHETIC:
            settings["dimension"] = config.dataset.dimension
        else:
            landmarks = min(rows, config.spectrum.landmarks or max(1000, 2 * modes))
            job = Job("spectrum", settings, {**kernel, **files}, 10 * landmarks**3 / FLOPS, 48e-6 * landmarks**2)
        files["spectrum"] = self._add(run, "spectrum", sections + ("dataset",) * ("dataset" in job.inputs), job)
        plugins = sorted(filter(None, map(plugin_file, (config.model.loss, config.model.objective))))
        return files, {**files, **kernel, "model_code": plugins}

    def _add_train(self, run: Run, whole: Job) -> str:
        train, sections = run.config.train, (*PROBLEM, "train")
        if path := plugin_file(train.scheme):
            whole.inputs = {**whole.inputs, "scheme_code": path}
        if train.jobs == 1:
            return self._add(run, "train", sections, whole)
        parts = []
        for part in range(train.jobs):
            chains = [train.chains * edge // train.jobs for edge in (part, part + 1)]
            estimates = whole.seconds / train.jobs, whole.megabytes
            job = Job("train", {**whole.settings, "chains": chains}, whole.inputs, *estimates, train)
            parts.append(self._add(run, "parts/train", sections, job, f".{part}"))
        return self._add(run, "train", sections, Job("merge", whole.settings, {"parts": parts}, 0, whole.megabytes))

    def _add_studies(self, project: Project, studies: StudiesConfig) -> list[str]:
        for name in studies.run:
            settings: dict[str, Any] = {"study": name, "effort": studies.effort, "seed": studies.seed}
            job = self.jobs[f"studies/{name}"] = Job(
                "study", settings, {}, 10 * studies.effort, 1000 + 100 * studies.effort
            )
            if name == "schemes":
                settings["schemes"] = studies.schemes
                job.inputs["scheme_code"] = sorted(set(filter(None, map(plugin_file, studies.schemes))))
                if studies.problem:
                    run = project.experiments[studies.problem][0]
                    settings |= {"problem": studies.problem, **_dump(run.config, "model")}
                    job.inputs |= self._add_problem(run)[1]
        return self.outputs("study")


def _dump(config: RunConfig, *sections: str) -> dict[str, Any]:
    return {section: getattr(config, section).model_dump(exclude=OPERATIONAL) for section in sections}


def _size(config: RunConfig) -> tuple[int, int]:
    """Rows and coefficients. Those of a table are guessed from its size on disk."""
    dataset, model = config.dataset, config.model
    rows = (
        table_path(dataset.file).stat().st_size // 30
        if dataset.file
        else dataset.rows
        if dataset.kind in SYNTHETIC
        else 2000
    )
    inputs = dataset.dimension if dataset.kind in SYNTHETIC else 30
    modes = {"network": model.width * (inputs + 1), "tensor": model.rank * inputs * config.spectrum.n_modes}
    return max(rows, 1), modes.get(model.kind, config.spectrum.n_modes)


def _steps(config: RunConfig) -> float:
    train = config.train
    return (train.draws or 1000) * train.thin + (train.warmup or 1000)


@cache
def code_digest(modules: tuple[str, ...], plugins: tuple[str, ...]) -> str:
    """A hash of this package's code that these reach. As a rule's parameter, it reruns the rule after an edit."""
    files = imported_files(file for module in modules for file in module_files(module))
    for plugin in plugins:
        files |= plugin_imports(plugin)
    ours = sorted(file for file in files if file.is_relative_to(PACKAGE))
    return hashlib.sha256(b"".join(map(_source, ours))).hexdigest()[:16]


@cache
def _source(file: Path) -> bytes:
    """A module's text, with its templates."""
    text = file.read_bytes()
    templates = sorted(file.parent.glob("templates/*")) if b"PackageLoader" in text else []
    return text + b"".join(template.read_bytes() for template in templates)
