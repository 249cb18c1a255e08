"""The tables of an experiment's page. `measures` holds the measure file of each run, by the run's name."""

import xarray as xr

from rkhs_langevin.inference.convergence import Diagnostics
from rkhs_langevin.report.formatting import with_error
from rkhs_langevin.report.page import Badge, PageTable
from rkhs_langevin.report.runs import StageFiles, verdict_of
from rkhs_langevin.storage.netcdf import json_attr

PROBLEM_PARTS = ("spectrum", "dataset", "model")  # the parts of a config that define the problem, not the sampler
FIGURE_LABELS = {
    "tail_ess": "tail ESS",
    "divergent_share": "share of transitions that diverged",
    "bfmi": "energy mixing (BFMI)",
    "identity_score": "worst gradient identity (standard errors)",
    "missed_weight": "weight of basins missed",
}
LAW_NAMES = {"pi": "π", "scheme": "its own law"}


def results(measures: dict[str, xr.DataTree]) -> PageTable:
    """Each run's verdict, test error and cost."""
    return PageTable.of_columns({name: _result_column(measure) for name, measure in measures.items()})


def _result_column(measure: xr.DataTree) -> dict[str, object]:
    summary = json_attr(measure, "summary")
    settings = json_attr(measure, "settings")
    verdict = verdict_of(measure)
    column: dict[str, object] = {
        "converged": Badge("yes", "good") if verdict.converged else Badge("no", "bad"),
        "at worst": verdict.figures,
        **_further_figures(verdict.diagnostics),
        **{f"test {name}": value for name, value in summary["test_error"].items()},
        "step size": settings["step_size"],
        "steps": settings["steps"],
        "row gradients, per chain": settings["gradients"],
        "seconds": round(summary["seconds"], 2),
        "ESS per second": verdict.diagnostics.ess / summary["seconds"],
    }
    if "mean_bias" in settings:
        variance_bias = with_error(settings["variance_bias"], settings["variance_bias_error"])
        column["remaining bias of means (sd, at most)"] = settings["mean_bias"]
        column["remaining bias of variances (relative)"] = variance_bias
    return column


def _further_figures(diagnostics: Diagnostics) -> dict[str, float]:
    figures = {label: getattr(diagnostics, name) for name, label in FIGURE_LABELS.items()}
    return {label: figure for label, figure in figures.items() if figure is not None}


def problem_settings(files: StageFiles) -> PageTable:
    """Every key that has a value, from the configs that one run's files hold."""
    config = json_attr(files["spectrum"], "config") | json_attr(files["measure"], "config")
    if "dataset" in files:
        config |= json_attr(files["dataset"], "config")
    rows = []
    for part in PROBLEM_PARTS:
        rows += [[f"{part}.{key}", value] for key, value in config.get(part, {}).items() if value not in (None, [])]
    return PageTable(caption="The problem's settings", header=["key", "value"], rows=rows, folded=True)


def sampler_settings(measures: dict[str, xr.DataTree]) -> PageTable:
    """As each run used them, with its defaults filled in."""
    settings = {name: json_attr(measure, "settings") for name, measure in measures.items()}
    return PageTable.of_columns(settings, caption="The samplers' settings", folded=True)


def expectations(measures: dict[str, xr.DataTree]) -> PageTable:
    """Under π, under each run's draws, and under its scheme's exact law, as far as those are known."""
    by_run = {name: measure["expectations"].to_dataset() for name, measure in measures.items()}
    first = next(iter(by_run.values()))
    rows = []
    if "pi" in first:
        rows.append(_expectation_row("π", first["pi"], first["pi_error"]))
    for name, table in by_run.items():
        rows.append(_expectation_row(name, table["mean"], table["error"]))
        if "scheme" in table:
            rows.append(_expectation_row(f"{name}, exact law", table["scheme"], table["scheme_error"]))
    return PageTable(
        caption="Expectations with their Monte Carlo errors. φ = sigmoid(L − L*) − ½.",
        header=["", "E[L]", "E‖x‖²", "E[φ]"],
        rows=rows,
    )


def _expectation_row(label: str, means: xr.DataArray, errors: xr.DataArray) -> list[str]:
    return [label, *map(with_error, means.values, errors.values)]


def distances(measures: dict[str, xr.DataTree]) -> PageTable:
    """From each run's draws to each known law. There may be none."""
    rows = []
    for name, measure in measures.items():
        for law, values in json_attr(measure, "summary")["distances"].items():
            rows.append([f"{name} to {LAW_NAMES[law]}", *values.values()])
    return PageTable(
        caption=(
            "Distances, Monte Carlo error included: W₂ between the matching Gaussians, then the worst mode's errors."
        ),
        header=["", "W₂", "mean (sd)", "variance (relative)", "Kolmogorov"],
        rows=rows,
    )
