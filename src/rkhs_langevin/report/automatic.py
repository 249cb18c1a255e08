"""The page and the printed summary of a model that was fitted to a table."""

from collections.abc import Sequence

import xarray as xr

from rkhs_langevin.charts.automatic import calibration_chart, held_out_chart, relevance_chart
from rkhs_langevin.report.formatting import shown
from rkhs_langevin.report.page import Page, PageSection, PageTable
from rkhs_langevin.report.runs import JsonObject, SweptRun, fit_verdict, run_name
from rkhs_langevin.storage.netcdf import json_attr

PRINTED_ITEMS = 5  # of the relevant columns, and of the suspect rows, so that each list takes about a line


def summary_lines(summary: JsonObject) -> list[str]:
    """What `rkhs-langevin fit` prints."""
    lines = [_heading(summary)]
    lines += [f"  {note}" for note in summary["notes"]]
    lines.append(f"Held out {summary['held_out']}:" if summary["held_out"] else "No rows were held out.")
    lines += [f"  {name}: {shown(value)}" for name, value in summary["test_error"].items()]
    return [*lines, _relevance_line(summary), _suspects_line(summary), _convergence_line(summary)]


def automatic_page(name: str, description: str, runs: Sequence[SweptRun]) -> Page:
    """The same sections for each run, from its `fit` file."""
    page = Page(name, description)
    for number, (swept, files) in enumerate(runs, 1):
        summary = json_attr(files["fit"], "summary")
        for section in _sections(files["fit"], summary):
            page.sections.append(section.as_one_of_several(run_name(swept), number) if swept else section)
        if not fit_verdict(summary).converged:
            page.alerts.append(_convergence_line(summary))
    return page


def _heading(summary: JsonObject) -> str:
    count = len(summary["relevance"])
    noun = "columns" if count > 1 else "column"
    return (
        f"{summary['task'].capitalize()} of {summary['target']!r} from {count} {noun} "
        f"and {summary['rows']:,} rows of {summary['table']}."
    )


def _relevance_line(summary: JsonObject) -> str:
    shares = [f"{name!r} {share:.0%}" for name, share in summary["relevance"].items()]
    return f"Most relevant: {', '.join(shares[:PRINTED_ITEMS])}."


def _suspects_line(summary: JsonObject) -> str:
    count = f"Suspect rows: {summary['suspects']:,}"
    lines = [str(line) for line, _score, _target in summary["worst"][:PRINTED_ITEMS]]
    if not lines:
        return f"{count}."
    return f"{count}; the worst are on lines {', '.join(lines)}."


def _convergence_line(summary: JsonObject) -> str:
    verdict = fit_verdict(summary)
    status = "Converged" if verdict.converged else "NOT CONVERGED, so uncertainties are rough"
    return f"{status}: at worst {verdict.figures}, over {summary['diagnostics']['modes']:.0f} modes."


def _sections(model_file: xr.DataTree, summary: JsonObject) -> list[PageSection]:
    return [
        _fit_section(model_file, summary),
        PageSection("Feature relevance", charts=[relevance_chart(summary["relevance"])]),
        _suspects_section(summary),
        PageSection("Convergence", text=[f"{_convergence_line(summary)} The fit took {summary['seconds']:.1f} s."]),
    ]


def _fit_section(model_file: xr.DataTree, summary: JsonObject) -> PageSection:
    section = PageSection("Fit", text=[_heading(summary)])
    if summary["held_out"]:
        section.charts.append(held_out_chart(model_file["held_out"].to_dataset()))
        section.charts.append(calibration_chart(model_file["calibration"].to_dataset(), summary["task"]))
        errors = list(summary["test_error"].items())
        caption = f"Held out {summary['held_out']}."
        section.tables.append(PageTable(caption=caption, header=["measure", "value"], rows=errors))
    if summary["notes"]:
        notes = [[note] for note in summary["notes"]]
        section.tables.append(PageTable(caption="How the table was read", header=["note"], rows=notes))
    return section


def _suspects_section(summary: JsonObject) -> PageSection:
    text = (
        f"Rows more likely wrong than right, each judged by a prediction that leaves it out: {summary['suspects']:,}."
    )
    section = PageSection("Suspect rows", text=[text])
    if summary["worst"]:
        header = ["source line", "score", summary["target"]]
        section.tables.append(PageTable(caption="The worst.", header=header, rows=summary["worst"]))
    return section
