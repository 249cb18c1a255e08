from snakemake.exceptions import WorkflowError

from rkhs_langevin.errors import InputError
from rkhs_langevin.plan import Plan
from rkhs_langevin.sweeps import read_config

try:
    plan = Plan(read_config(config))
except InputError as error:
    raise WorkflowError(str(error)) from None


def planned(attribute):
    """A function from a job's wildcards to that attribute of its entry in the plan."""
    return lambda wildcards: getattr(plan.jobs[wildcards.get("job", "index")], attribute)
