"""The page of one experiment."""

from dataclasses import replace
from typing import Any

from rkhs_langevin.charts import experiment as charts
from rkhs_langevin.report.page import Badge, Page, Section, Table, with_error
from rkhs_langevin.storage.netcdf import json_attr

Run = tuple[dict[str, Any], dict[str, Any]]  # the swept values, and each stage's file
ALGORITHMS = {"gld": "GLD", "sgld": "SGLD", "svrg": "SVRG-LD"}
TONES = {"holds": "good", "fails": "bad"}
MOST_CURVES = 7


def run_name(swept: dict[str, Any]) -> str:
    def part(key: str, value: Any) -> str:
        if key == "train.algorithm":
            return ALGORITHMS[value]
        return value.rpartition(":")[2] if isinstance(value, str) else f"{key.split('.')[1]} = {value:g}"

    return ", ".join(part(key, value) for key, value in swept.items())


def experiment_page(name: str, description: str, runs: list[Run]) -> Page:
    """Runs that share a problem are drawn together; each problem of a sweep has sections of its own."""
    problems: dict[str, tuple[dict[str, Any], charts.Runs]] = {}
    for swept, files in runs:
        of_problem = {
            key: value for key, value in swept.items() if key.split(".")[0] in ("dataset", "spectrum", "model")
        }
        label = run_name({key: value for key, value in swept.items() if key not in of_problem})
        measures = problems.setdefault(run_name(of_problem), (files, {}))[1]
        measures[label or json_attr(files["measure"], "settings")["scheme"]] = files["measure"]
    page = Page(name, description, [])
    for number, (title, (files, measures)) in enumerate(problems.items(), 1):
        for section in _sections(files, measures):
            if title:
                section.title = f"{section.title} ({title})"
                section.charts = [replace(chart, name=f"{chart.name}_{number}") for chart in section.charts]
            page.sections.append(section)
        for label, measure in measures.items():
            if complaints := json_attr(measure, "summary")["complaints"]:
                page.alerts.append(
                    f"Not converged: {' with '.join(filter(None, (label, title)))}: {'; '.join(complaints)}. "
                    "Raise draws or thin."
                )
    return page


def _by_run(caption: str, columns: dict[str, dict[str, Any]], folded: bool = False) -> Table:
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    rows = [[key, *(column.get(key) for column in columns.values())] for key in keys]
    return Table(caption, ["", *columns], [row for row in rows if any(value is not None for value in row[1:])], folded)


def _sections(files: dict[str, Any], runs: charts.Runs) -> list[Section]:
    summaries = {name: json_attr(run, "summary") for name, run in runs.items()}
    settings = {name: json_attr(run, "settings") for name, run in runs.items()}
    drawn, first = dict(list(runs.items())[:MOST_CURVES]), next(iter(runs.values()))
    dataset = files.get("dataset")
    config = (
        json_attr(files["spectrum"], "config")
        | json_attr(first, "config")
        | (json_attr(dataset, "config") if dataset else {})
    )
    rows = [
        [f"{part}.{key}", value]
        for part in ("spectrum", "dataset", "model")
        for key, value in config.get(part, {}).items()
        if value not in (None, [])
    ]
    results = {name: _headline(summaries[name], settings[name]) for name in runs}
    sections = [
        Section(
            "Results",
            (json_attr(dataset, "notes") if dataset else [])
            + [f"Charts show the first {MOST_CURVES} runs."] * (len(runs) > MOST_CURVES),
            [
                *(charts.fit_charts(dataset, drawn) if dataset else []),
                *charts.trace_charts(drawn),
                charts.spectrum_chart(files["spectrum"]),
            ],
            [
                _by_run("", results),
                Table("The problem's settings", ["key", "value"], rows, True),
                _by_run("The samplers' settings", settings, True),
            ],
        ),
        Section(
            "Invariant measure",
            [f"The reference for π: {next(iter(summaries.values()))['pi_source']}."],
            [*charts.measure_charts(drawn), charts.mixing_chart(drawn)],
            [_expectations(runs), *_distances(summaries)],
        ),
    ]
    if "minimum" in files and "skipped" not in files["minimum"].attrs:
        sections.append(_minima(files["minimum"]))
    if theories := {name: theory for name, run in runs.items() if (theory := json_attr(run, "theory"))}:
        sections.append(_theory(theories))
    return sections


def _headline(summary: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    column = {
        "converged": Badge("no", "bad") if summary["complaints"] else Badge("yes", "good"),
        **{f"test {name}": value for name, value in summary["test_error"].items()},
        "least ESS": summary["ess"],
        "greatest R-hat": summary["rhat"],
        "step size": settings["step_size"],
        "steps": settings["steps"],
        "row gradients, per chain": settings["gradients"],
        "seconds": round(summary["seconds"], 2),
        "ESS per second": summary["ess"] / summary["seconds"],
    }
    if "mean_bias" in settings:
        column["remaining bias of means (sd, at most)"] = settings["mean_bias"]
        column["remaining bias of variances (relative)"] = with_error(
            settings["variance_bias"], settings["variance_bias_error"]
        )
    return column


def _expectations(runs: charts.Runs) -> Table:
    def row(label: str, table: Any, mean: str, error: str) -> list[list[str]]:
        return [[label, *map(with_error, table[mean].values, table[error].values)]] if mean in table else []

    rows = row("π", next(iter(runs.values()))["expectations"], "pi", "pi_error")
    for name, run in runs.items():
        rows += row(name, run["expectations"], "mean", "error") + row(
            f"{name}, exact law", run["expectations"], "scheme", "scheme_error"
        )
    return Table(
        "Expectations with their Monte Carlo errors. φ = sigmoid(L − L*) − ½.", ["", "E[L]", "E‖x‖²", "E[φ]"], rows
    )


def _distances(summaries: dict[str, Any]) -> list[Table]:
    laws = {"pi": "π", "scheme": "its own law"}
    rows = [
        [f"{name} to {laws[law]}", *values.values()]
        for name, summary in summaries.items()
        for law, values in summary["distances"].items()
    ]
    caption = "Distances, Monte Carlo error included: W₂ between the matching Gaussians, then the worst mode's errors."
    return [Table(caption, ["", "W₂", "mean (sd)", "variance (relative)", "Kolmogorov"], rows)] * bool(rows)


def _minima(minimum: Any) -> Section:
    values, chains = minimum["fun"].values, minimum["chains"].values
    ending = "stopped improving" if minimum.attrs["settled"] else "reached its budget, so a lower minimum may exist"
    text = f"Distinct minima of F found: {len(values)}, in {minimum.attrs['seconds']:.2g} s. The search {ending}."
    rows = [[f"{value:.7g}", int(count)] for value, count in zip(values[:8], chains, strict=False)]
    return Section("Minima", [text], tables=[Table("The lowest.", ["F", "chains that reached it"], rows)])


def _theory(theories: dict[str, Any]) -> Section:
    first = next(iter(theories.values()))
    text = [f"Dissipativity case: {first['case']}."]
    if first["constants"]["‖x*‖"] == float("inf"):
        text[0] += " L has no minimiser x* within reach: ‖x‖ keeps growing as λ falls. L(x*) is the least value found."
    text.append(
        " ".join(
            f"For {name}, the largest term is {theory['dominant']}: {theory['terms'][theory['dominant']][3]}."
            for name, theory in theories.items()
        )
    )
    assumptions = [
        [name, Badge(status, TONES.get(status, "plain")), reason]
        for name, (status, reason) in first["assumptions"].items()
    ]
    described = {name: term for theory in theories.values() for name, term in theory["terms"].items()}
    terms = [
        [name, term[1], *(theory["terms"].get(name, [None])[0] for theory in theories.values()), term[2]]
        for name, term in described.items()
    ]
    caption = (
        "The terms of Theorems 4 and 5, with unknown constants set to 1 and κ to 0. They rank the errors; "
        "their sum is no guarantee."
    )
    tables = [
        Table("", ["assumption", "status", "why"], assumptions),
        Table(caption, ["term", "formula", *theories, "unknown constants"], terms),
        _by_run("Constants", {name: theory["constants"] for name, theory in theories.items()}, folded=True),
    ]
    return Section("Assumptions and bounds", text, tables=tables)
