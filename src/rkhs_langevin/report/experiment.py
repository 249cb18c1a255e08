"""The page of one experiment. `measures` holds the measure file of each run, by the run's name."""

from collections.abc import Sequence
from typing import NamedTuple

import xarray as xr

from rkhs_langevin.charts.modes import mode_charts
from rkhs_langevin.charts.predictions import prediction_charts
from rkhs_langevin.charts.spectrum import spectrum_chart
from rkhs_langevin.charts.traces import trace_charts
from rkhs_langevin.report import experiment_tables as tables
from rkhs_langevin.report.page import Page, PageSection, PageTable
from rkhs_langevin.report.runs import StageFiles, SweptRun, run_name, verdict_of
from rkhs_langevin.report.theory import theory_section
from rkhs_langevin.storage.netcdf import json_attr

MOST_CURVES = 7  # as many as the palette has colours
LISTED_MINIMA = 8  # a non-convex F can have one for each chain, and only the lowest matter


class _ProblemRuns(NamedTuple):
    """The runs that share a problem."""

    files: StageFiles  # of the first; the dataset, the spectrum and the minimum are those of all
    measures: dict[str, xr.DataTree]


def experiment_page(name: str, description: str, runs: Sequence[SweptRun]) -> Page:
    """Runs that share a problem are drawn together; each problem of a sweep has sections of its own."""
    page = Page(name, description)
    for number, (label, (files, measures)) in enumerate(_by_problem(runs).items(), 1):
        for section in _sections(files, measures):
            page.sections.append(section.as_one_of_several(label, number) if label else section)
        page.alerts += _alerts(label, measures)
    return page


def _by_problem(runs: Sequence[SweptRun]) -> dict[str, _ProblemRuns]:
    problems: dict[str, _ProblemRuns] = {}
    for swept, files in runs:
        of_problem = {key: value for key, value in swept.items() if key.split(".")[0] in tables.PROBLEM_PARTS}
        of_sampler = {key: value for key, value in swept.items() if key not in of_problem}
        problem = problems.setdefault(run_name(of_problem), _ProblemRuns(files, measures={}))
        name = run_name(of_sampler) or json_attr(files["measure"], "settings")["scheme"]
        problem.measures[name] = files["measure"]
    return problems


def _alerts(problem_label: str, measures: dict[str, xr.DataTree]) -> list[str]:
    alerts = []
    for name, measure in measures.items():
        verdict = verdict_of(measure)
        if not verdict.converged:
            run = f"{name} with {problem_label}" if problem_label else name
            alerts.append(f"Not converged: {run}: {verdict.explained('Raise draws or thin.')}")
    return alerts


def _sections(files: StageFiles, measures: dict[str, xr.DataTree]) -> list[PageSection]:
    sections = [_results_section(files, measures), _measure_section(measures)]
    if "minimum" in files and "skipped" not in files["minimum"].attrs:
        sections.append(_minima_section(files["minimum"]))
    theories = {name: json_attr(measure, "theory") for name, measure in measures.items()}
    theories = {name: theory for name, theory in theories.items() if theory}
    if theories:
        sections.append(theory_section(theories))
    return sections


def _charted(measures: dict[str, xr.DataTree]) -> dict[str, xr.DataTree]:
    return dict(list(measures.items())[:MOST_CURVES])


def _results_section(files: StageFiles, measures: dict[str, xr.DataTree]) -> PageSection:
    section = PageSection("Results")
    if "dataset" in files:
        section.text += json_attr(files["dataset"], "notes")
        section.charts += prediction_charts(files["dataset"], _charted(measures))
    if len(measures) > MOST_CURVES:
        section.text.append(f"Charts show the first {MOST_CURVES} runs.")
    section.charts += trace_charts(_charted(measures))
    section.charts.append(spectrum_chart(files["spectrum"]))
    section.tables = [tables.results(measures), tables.problem_settings(files), tables.sampler_settings(measures)]
    return section


def _measure_section(measures: dict[str, xr.DataTree]) -> PageSection:
    source = json_attr(next(iter(measures.values())), "summary")["pi_source"]
    section = PageSection(
        "Invariant measure",
        text=[f"The reference for π: {source.removesuffix('.')}."],
        charts=mode_charts(_charted(measures)),
        tables=[tables.expectations(measures)],
    )
    distances = tables.distances(measures)
    if distances.rows:
        section.tables.append(distances)
    return section


def _minima_section(minimum: xr.DataTree) -> PageSection:
    values = minimum.dataset["fun"].values
    counts = minimum.dataset["chains"].values
    ending = "stopped improving" if minimum.attrs["settled"] else "reached its budget, so a lower minimum may exist"
    text = f"Distinct minima of F found: {len(values)}, in {minimum.attrs['seconds']:.2g} s. The search {ending}."
    rows = [[f"{value:.7g}", int(count)] for value, count in zip(values, counts, strict=True)]
    lowest = PageTable(caption="The lowest.", header=["F", "chains that reached it"], rows=rows[:LISTED_MINIMA])
    return PageSection("Minima", text=[text], tables=[lowest])
