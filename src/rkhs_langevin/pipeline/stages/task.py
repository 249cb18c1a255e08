"""A job as its stage sees it."""

from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from rkhs_langevin.pipeline.settings import JobInputs, JobSettings
from rkhs_langevin.storage.netcdf import save


@dataclass(frozen=True)
class Task:
    """The plan's settings and inputs, with the output and the resources that Snakemake has given the job."""

    settings: JobSettings
    inputs: JobInputs
    output: Path
    threads: int = 1
    checkpoint_seconds: float = 300.0

    def save(self, data: xr.DataTree | xr.Dataset, kind: str, **attrs: object) -> None:
        """Write the output, with the settings that made it and `attrs`."""
        save(data, self.output, kind, config=self.settings, **attrs)
