"""The jobs of one run of an experiment. Runs share a job wherever the keys that they sweep do not reach it."""

from dataclasses import replace

from rkhs_langevin.pipeline import costs
from rkhs_langevin.pipeline.job import Job
from rkhs_langevin.pipeline.paths import output_path, plugin_files, table_path
from rkhs_langevin.pipeline.sections.base import ConfigSection
from rkhs_langevin.pipeline.sections.spectrum import CLOSED_FORMS
from rkhs_langevin.pipeline.settings import JobInputs, JobSettings, RunEntry, SectionValues
from rkhs_langevin.pipeline.sweeps import SweepPoint, short_hash

PROBLEM_SECTIONS = ("dataset", "spectrum", "model")
OPERATIONAL_KEYS = {"threads", "checkpoint_seconds"}  # they change no result, and so rerun nothing


def section_values(section: ConfigSection) -> SectionValues:
    """The keys that can change a result."""
    return section.model_dump(exclude=OPERATIONAL_KEYS)


class RunJobs:
    """Adds a run's jobs to the plan's `jobs`. Each step returns the path of the result that it has planned."""

    def __init__(self, run: SweepPoint, jobs: dict[str, Job]) -> None:
        self.run = run
        self.config = run.config
        self.jobs = jobs

    def add_all(self) -> RunEntry:
        """Add every job, and return what the experiment's page shows of them."""
        if self.config.model.kind == "auto":
            return RunEntry(swept=self.run.swept, files={"fit": self._add_fit()})
        problem = self.add_problem()
        measured = problem.copy()
        measured["train"] = self._add_train(problem)
        if self.config.model.is_regularised:
            measured["minimum"] = self._add_minimum(problem)
        if self._needs_reference():
            measured["reference"] = self._add_reference(problem)
        shown = {kind: str(path) for kind, path in measured.items() if kind in ("dataset", "spectrum", "minimum")}
        shown["measure"] = self._add_measure(measured)
        return RunEntry(swept=self.run.swept, files=shown)

    def add_problem(self) -> JobInputs:
        """Add the dataset and the spectrum, and return every file that defines the problem."""
        model = self.config.model
        problem = JobInputs()
        if model.kind != "objective":
            problem["dataset"] = self._add_dataset()
        problem["spectrum"] = self._add_spectrum(problem)
        problem["kernel_code"] = plugin_files([self.config.spectrum.kernel])
        problem["model_code"] = plugin_files([model.loss, model.objective])
        return problem

    def _add_fit(self) -> str:
        table = str(table_path(str(self.config.dataset.file)))
        settings = JobSettings(dataset=section_values(self.config.dataset))
        job = Job("fit", settings, JobInputs(table=table), costs.of_fit(table))
        return self._add("model", job, swept_in=("dataset",))

    def _add_dataset(self) -> str:
        dataset = self.config.dataset
        inputs = JobInputs(table=str(table_path(dataset.file))) if dataset.file else JobInputs()
        job = Job("dataset", JobSettings(dataset=section_values(dataset)), inputs, costs.of_dataset(self.config))
        return self._add("dataset", job, swept_in=("dataset",))

    def _add_spectrum(self, problem: JobInputs) -> str:
        settings = JobSettings(spectrum=section_values(self.config.spectrum))
        if self.config.model.kind == "network":  # an eigenvalue for each neuron
            settings["spectrum"] |= {"family": "power_law", "n_modes": self.config.model.width}
        inputs = JobInputs(kernel_code=plugin_files([self.config.spectrum.kernel]))
        dimension = self._dimension_without_data()
        if dimension is not None:
            settings["dimension"] = dimension
            return self._add("spectrum", Job("spectrum", settings, inputs), swept_in=("spectrum",))
        inputs["dataset"] = problem["dataset"]
        job = Job("spectrum", settings, inputs, costs.of_nystrom(self.config))
        return self._add("spectrum", job, swept_in=("spectrum", "dataset"))

    def _dimension_without_data(self) -> int | None:
        """The spectrum's number of inputs, if it can be computed without reading the dataset."""
        if self.config.model.kind != "kernel":
            return 1
        if self.config.spectrum.family in CLOSED_FORMS and self.config.dataset.is_synthetic:
            return self.config.dataset.dimension
        return None

    def _add_train(self, problem: JobInputs) -> str:
        train = self.config.train
        settings = JobSettings(model=section_values(self.config.model), train=section_values(train))
        whole = Job("train", settings, self._with_scheme(problem), costs.of_training(self.config), compute=train)
        swept_in = (*PROBLEM_SECTIONS, "train")
        if train.jobs == 1:
            return self._add("train", whole, swept_in)
        parts = [
            self._add("parts/train", self._part_of(whole, part), swept_in, suffix=f".{part}")
            for part in range(train.jobs)
        ]
        merge = Job("merge", settings, JobInputs(parts=parts), whole.cost._replace(seconds=0))
        return self._add("train", merge, swept_in)

    def _part_of(self, whole: Job, part: int) -> Job:
        train = self.config.train
        first_chain = train.chains * part // train.jobs
        end_chain = train.chains * (part + 1) // train.jobs
        settings = whole.settings.copy()
        settings["chains"] = [first_chain, end_chain]
        cost = whole.cost._replace(seconds=whole.cost.seconds / train.jobs)
        return replace(whole, settings=settings, cost=cost)

    def _add_minimum(self, problem: JobInputs) -> str:
        minimize = self.config.minimize
        settings = JobSettings(model=section_values(self.config.model), minimize=section_values(minimize))
        job = Job("minimize", settings, problem, costs.of_minimizing(self.config), compute=minimize)
        return self._add("minimum", job, swept_in=(*PROBLEM_SECTIONS, "minimize"))

    def _needs_reference(self) -> bool:
        model = self.config.model
        is_gaussian = model.kind == "kernel" and model.loss == "squared"
        return model.is_regularised and not is_gaussian and self.config.reference.max_steps > 0

    def _add_reference(self, problem: JobInputs) -> str:
        reference = self.config.reference
        settings = JobSettings(model=section_values(self.config.model), reference=section_values(reference))
        job = Job("reference", settings, problem, costs.of_reference(self.config), compute=reference)
        return self._add("reference", job, swept_in=(*PROBLEM_SECTIONS, "reference"))

    def _add_measure(self, measured: JobInputs) -> str:
        settings = JobSettings(model=section_values(self.config.model), scheme=self.config.train.scheme)
        job = Job("measure", settings, self._with_scheme(measured), costs.of_measuring(self.config))
        return self._add("measure", job, swept_in=(*PROBLEM_SECTIONS, "train", "minimize", "reference"))

    def _with_scheme(self, inputs: JobInputs) -> JobInputs:
        return inputs | JobInputs(scheme_code=plugin_files([self.config.train.scheme]))

    def _add(self, stem: str, job: Job, swept_in: tuple[str, ...], suffix: str = "") -> str:
        """Name the job by the keys that are swept in those sections, and add it unless another run has."""
        name = f"{self.run.experiment}/{stem}{self.run.label(swept_in)}{suffix}"
        while name in self.jobs and self.jobs[name].settings != job.settings:
            # A swept key of another section has changed a default here, such as the inputs' scaling.
            name += f"-{short_hash(job.params)}"
        self.jobs.setdefault(name, job)
        return output_path(name)
