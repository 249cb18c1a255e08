"""The page and the printed summary of a model that was fitted to a table."""

from dataclasses import replace
from typing import Any

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.report.experiment import Run, run_name
from rkhs_langevin.report.page import Page, Section, Table, shown
from rkhs_langevin.storage.netcdf import json_attr


def _heading(summary: dict[str, Any]) -> str:
    columns = len(summary["relevance"])
    return (
        f"{summary['task'].capitalize()} of {summary['target']!r} from {columns} column{'s' * (columns > 1)} "
        f"and {summary['rows']:,} rows of {summary['table']}."
    )


def _convergence(summary: dict[str, Any]) -> str:
    found = summary["diagnostics"]
    verdict = "Converged" if found["converged"] else "NOT CONVERGED, so uncertainties are rough"
    return (
        f"{verdict}: least ESS {found['ess']:.0f} and greatest R-hat {found['rhat']:.2f}, over "
        f"{found['modes']:.0f} modes."
    )


def summary_lines(summary: dict[str, Any]) -> list[str]:
    held_out = f"Held out {summary['held_out']}:" if summary["held_out"] else "No rows were held out."
    leading = ", ".join(f"{name!r} {share:.0%}" for name, share in list(summary["relevance"].items())[:5])
    lines = ", ".join(str(row[0]) for row in summary["worst"][:5])
    return [
        _heading(summary),
        *(f"  {note}" for note in summary["notes"]),
        held_out,
        *(f"  {name}: {shown(value)}" for name, value in summary["test_error"].items()),
        f"Most relevant: {leading}.",
        f"Suspect rows: {summary['suspects']:,}" + (f"; the worst are on lines {lines}." if lines else "."),
        _convergence(summary),
    ]


def automatic_page(name: str, description: str, runs: list[Run]) -> Page:
    page = Page(name, description, [])
    for number, (swept, files) in enumerate(runs, 1):
        summary = json_attr(files["fit"], "summary")
        for section in _sections(files["fit"], summary):
            charts = [replace(chart, name=f"{chart.name}_{number}") for chart in section.charts]
            page.sections.append(
                replace(section, title=f"{section.title} ({run_name(swept)})", charts=charts) if swept else section
            )
        page.alerts += [] if summary["diagnostics"]["converged"] else [_convergence(summary)]
    return page


def _sections(tree: Any, summary: dict[str, Any]) -> list[Section]:
    fit = Section(
        "Fit",
        [_heading(summary)],
        tables=[Table("How the table was read", ["note"], [[note] for note in summary["notes"]])]
        * bool(summary["notes"]),
    )
    if summary["held_out"]:
        fit.charts = [_held_out_chart(tree["held_out"]), _calibration_chart(tree["calibration"], summary["task"])]
        fit.tables.insert(
            0,
            Table(
                f"Held out {summary['held_out']}.", ["measure", "value"], list(map(list, summary["test_error"].items()))
            ),
        )
    names, shares = zip(*list(summary["relevance"].items())[:20], strict=True)
    caption = (
        "Each column's share of the distance between rows, as the model measures it. Near zero, the "
        "prediction barely changes with it."
    )
    relevance = Chart(
        "relevance",
        "Relevance",
        caption,
        "share",
        "",
        [Series("share", shares, range(len(names)), "dots", 0, shares)],
        categories=list(names),
    )
    suspects = (
        f"Rows more likely wrong than right, each judged by a prediction that leaves it out: {summary['suspects']:,}."
    )
    return [
        fit,
        Section("Feature relevance", charts=[relevance]),
        Section(
            "Suspect rows",
            [suspects],
            tables=[Table("The worst.", ["source line", "score", summary["target"]], summary["worst"])]
            * bool(summary["worst"]),
        ),
        Section("Convergence", [f"{_convergence(summary)} The fit took {summary['seconds']:.1f} s."]),
    ]


def _held_out_chart(rows: Any) -> Chart:
    if "given" in rows:
        series = [Series("rows", np.linspace(0, 1, rows.sizes["row"]), rows["given"], "dots")]
        caption = "The probability given to each held-out row's label. The sooner the curve reaches 1, the better."
        return Chart("held_out", "Held-out rows", caption, "share of rows", "probability of the label", series)
    ends = [rows["predicted"].min(), rows["predicted"].max()]
    series = [
        Series("prediction", rows["observed"], rows["predicted"], "dots", rows["low"], rows["high"]),
        Series("exact", ends, ends, "dashed", colour=-1),
    ]
    caption = "About nine bars in ten should cross the diagonal. Dots far from it are likely outliers."
    return Chart("held_out", "Held-out rows", caption, "observed", "predicted, with 90% interval", series)


def _calibration_chart(levels: Any, task: str) -> Chart:
    series = [
        Series("held-out rows", levels["stated"], levels["observed"], "marked"),
        Series("calibrated", [0, 1], [0, 1], "dashed", colour=-1),
    ]
    caption = (
        "Stated probabilities should match how often things happen. Outliers among the held-out rows pull the "
        "curve down."
    )
    return Chart(
        "calibration",
        "Calibration",
        caption,
        "stated probability" if task == "classification" else "interval's level",
        "observed share",
        series,
    )
