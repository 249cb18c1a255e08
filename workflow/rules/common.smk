from snakemake.exceptions import WorkflowError

from rkhs_langevin.errors import InputError
from rkhs_langevin.pipeline.config_files import as_typed
from rkhs_langevin.pipeline.job import USERS_INPUTS
from rkhs_langevin.pipeline.paths import manifest_path
from rkhs_langevin.pipeline.plan import Plan
from rkhs_langevin.pipeline.sources import refresh_manifest
from rkhs_langevin.pipeline.sweeps import read_config

try:
    plan = Plan(read_config(as_typed(config, workflow)))
except InputError as error:
    raise WorkflowError(str(error)) from None


def job_name(wildcards):
    """Only the index's rule has no wildcard."""
    return wildcards.get("job", "index")


def planned(attribute):
    """A function from a job's wildcards to that attribute of its entry in the plan."""
    return lambda wildcards: getattr(plan.jobs[job_name(wildcards)], attribute)


def planned_inputs(wildcards):
    """The dates of the user's files are ignored: a manifest of their contents stands in for them."""
    name = job_name(wildcards)
    job = plan.jobs[name]
    inputs = {key: ancient(paths) if key in USERS_INPUTS else paths for key, paths in job.inputs.items()}
    if job.sources:
        refresh_manifest(manifest_path(name), job.sources)
        inputs["manifest"] = str(manifest_path(name))
    return inputs
