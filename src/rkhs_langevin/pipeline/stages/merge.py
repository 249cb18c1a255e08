"""The merge stage, which joins the chains of a run that was split over jobs."""

import json

import xarray as xr

from rkhs_langevin.inference.convergence import SAMPLE_THRESHOLDS, Diagnostics, Verdict
from rkhs_langevin.inference.diagnostics import worst_diagnostics
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.storage.netcdf import json_attr, load


def run(task: Task) -> None:
    """Write a `run` file with every part's chains, a verdict on them all, and else the first part's attributes."""
    parts = [load(path, "run") for path in task.inputs["parts"]]
    first = parts[0]
    groups = {name: xr.concat([part[name].to_dataset() for part in parts], "chain") for name in first.children}
    settings = json_attr(first, "settings")
    settings["chains"] = groups["posterior"].sizes["chain"]
    seconds = sum(part.attrs["seconds"] for part in parts)
    worst = Diagnostics.worst_of(Diagnostics.from_attrs(part.attrs) for part in parts)
    joined = worst_diagnostics(groups["posterior"]["x"].to_numpy())
    verdict = Verdict(worst._replace(ess=joined.ess, rhat=joined.rhat, tail_ess=joined.tail_ess), SAMPLE_THRESHOLDS)
    root = xr.Dataset(attrs=first.attrs | verdict.attrs() | {"settings": json.dumps(settings), "seconds": seconds})
    task.save(xr.DataTree.from_dict({"/": root, **groups}), "run")
