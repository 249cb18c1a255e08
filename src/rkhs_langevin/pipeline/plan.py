"""The jobs that a config asks for. The rules under workflow/ read their inputs and settings from here."""

import re

from rkhs_langevin.pipeline import costs
from rkhs_langevin.pipeline.config import StudiesConfig, StudyName
from rkhs_langevin.pipeline.job import Job, StageName
from rkhs_langevin.pipeline.paths import output_path, plugin_files
from rkhs_langevin.pipeline.run_jobs import RunJobs, section_values
from rkhs_langevin.pipeline.settings import JobInputs, JobSettings, RunEntry
from rkhs_langevin.pipeline.sweeps import Project

MATCHES_NOTHING = "(?!)"


class Plan:
    """`jobs` is keyed by name: the output's path under data/derived/, or under reports/ for a page."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.jobs: dict[str, Job] = {}
        for experiment in project.experiments:
            self._add_experiment(experiment)
        if project.studies and project.studies.run:
            self._add_studies(project.studies)
        self._add_index()

    def names(self, *stages: StageName) -> list[str]:
        """Those of the jobs of these stages."""
        return [name for name, job in self.jobs.items() if job.stage in stages]

    def outputs(self, *stages: StageName) -> list[str]:
        """The files under data/derived/ that these stages write."""
        return [output_path(name) for name in self.names(*stages)]

    def pattern(self, stage: StageName) -> str:
        """Matches the names of a stage's jobs and nothing else."""
        return "|".join(map(re.escape, self.names(stage))) or MATCHES_NOTHING

    def _add_experiment(self, name: str) -> None:
        """Its runs' jobs, and its page."""
        runs = self.project.experiments[name]
        entries = [RunJobs(run, self.jobs).add_all() for run in runs]
        files = sorted({path for entry in entries for path in entry["files"].values()})
        settings = JobSettings(name=name, description=runs[0].config.description, runs=entries)
        self.jobs[name] = Job("page", settings, JobInputs(files=files))

    def _add_studies(self, studies: StudiesConfig) -> None:
        """A job for each, and their page."""
        for name in studies.run:
            self.jobs[f"studies/{name}"] = self._study(name, studies)
        self.jobs["studies"] = Job("page", JobSettings(name="studies"), JobInputs(files=self.outputs("study")))

    def _study(self, name: StudyName, studies: StudiesConfig) -> Job:
        settings = JobSettings(study=name, effort=studies.effort, seed=studies.seed)
        inputs = JobInputs()
        if name == "schemes":
            settings["schemes"] = studies.schemes
            inputs["scheme_code"] = plugin_files(studies.schemes)
            if studies.problem:
                first_run = self.project.experiments[studies.problem][0]
                settings["problem"] = studies.problem
                settings["model"] = section_values(first_run.config.model)
                inputs.update(RunJobs(first_run, self.jobs).add_problem())
        return Job("study", settings, inputs, costs.of_study(studies.effort))

    def _add_index(self) -> None:
        pages = {name: self.jobs[name].settings for name in self.project.experiments}
        results = {name: [_main_result(entry) for entry in page["runs"]] for name, page in pages.items()}
        descriptions = {name: page["description"] for name, page in pages.items()}
        every_result = [path for paths in results.values() for path in paths]
        settings = JobSettings(results=results, descriptions=descriptions)
        self.jobs["index"] = Job("index", settings, JobInputs(results=every_result, studies=self.outputs("study")))


def _main_result(entry: RunEntry) -> str:
    files = entry["files"]
    return files["fit"] if "fit" in files else files["measure"]
