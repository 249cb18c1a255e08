"""The pages over all results: the front page with its scoreboard, and the page of the studies."""

from collections.abc import Mapping, Sequence

import pandas as pd
import xarray as xr

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.inference.convergence import Diagnostics, Verdict
from rkhs_langevin.report.formatting import shown
from rkhs_langevin.report.page import Badge, Hyperlink, Page, PageSection, PageTable, Tone
from rkhs_langevin.report.runs import verdict_of
from rkhs_langevin.storage.netcdf import json_attr

CLAIMS_CSV_COLUMNS = ["claim", "source", "predicted", "measured", "low", "high", "verdict"]
CLAIMS_HEADER = ["verdict", "claim", "source", "predicted", "measured", "95% interval"]
CLAIM_TONES: dict[str, Tone] = {"holds": "good", "loose": "fair", "contradicted": "bad", "inconclusive": "plain"}
CLAIM_RULES = (
    "A claim holds if the measurement is within 0.1 of the exponent, or 10% of the bound or value. It is loose if the "
    "measurement is better by more, and contradicted if its whole 95% interval is worse by more."
)


def front_page(
    results: Mapping[str, Sequence[xr.DataTree]], descriptions: Mapping[str, str], studies: Sequence[xr.DataTree]
) -> Page:
    """`results` holds, for each experiment, the measure file or the fitted model of each run."""
    page = Page("rkhs-langevin", "Gradient Langevin dynamics in a reproducing kernel Hilbert space.")
    rows = []
    for name, runs in results.items():
        verdicts = [verdict_of(run) for run in runs]
        failed = sum(not verdict.converged for verdict in verdicts)
        figures = _worst_figures(verdicts)
        badge = Badge(f"{len(runs) - failed} of {len(runs)}", "bad" if failed else "good")
        rows.append([Hyperlink(name, f"{name}.html"), badge, figures, _error_range(runs), descriptions[name]])
        if failed:
            page.alerts.append(f"Not converged: {failed} of the {len(runs)} runs of {name}. At worst, {figures}.")
    if rows:
        header = ["experiment", "converged", "at worst", "test error", "what it shows"]
        page.sections.append(PageSection("Experiments", tables=[PageTable(header=header, rows=rows)]))
    if studies:
        page.sections.append(_scoreboard(studies))
    return page


def studies_page(studies: Sequence[xr.DataTree]) -> Page:
    """A section for each study's file."""
    lead = f"The claims of Muzellec et al. (2022) and Xu et al. (2018), measured on the real samplers. {CLAIM_RULES}"
    return Page("Studies", lead, sections=[_study_section(study) for study in studies])


def claims_table(studies: Sequence[xr.DataTree]) -> pd.DataFrame:
    """The content of claims.csv."""
    if not studies:
        return pd.DataFrame(columns=CLAIMS_CSV_COLUMNS)
    return pd.concat([_claims(study)[CLAIMS_CSV_COLUMNS] for study in studies])


def _worst_figures(verdicts: list[Verdict]) -> str:
    """The least ESS and the greatest R-hat, among the runs that were held to the same thresholds."""
    figures = []
    for thresholds in dict.fromkeys(verdict.thresholds for verdict in verdicts):
        worst = Diagnostics.worst_of(verdict.diagnostics for verdict in verdicts if verdict.thresholds == thresholds)
        figures.append(Verdict(worst, thresholds).figures)
    return "; ".join(figures)


def _error_range(runs: Sequence[xr.DataTree]) -> str | None:
    """Of the first kind of test error, as "RMSE 0.21 to 0.25"; None if no rows were held out."""
    errors = pd.DataFrame([json_attr(run, "summary")["test_error"] for run in runs])
    if errors.columns.empty:
        return None
    name = errors.columns[0]
    low = _to_three_digits(errors[name].min())
    high = _to_three_digits(errors[name].max())
    return f"{name} {low}" if low == high else f"{name} {low} to {high}"


def _to_three_digits(value: float) -> str:
    return shown(float(f"{value:.3g}"))


def _scoreboard(studies: Sequence[xr.DataTree]) -> PageSection:
    counts = claims_table(studies)["verdict"].value_counts()
    tally = ", ".join(f"{counts.get(verdict, 0)} {verdict}" for verdict in CLAIM_TONES)
    rows = []
    for study in studies:
        for _, claim in _claims(study).iterrows():
            rows.append(_claim_row(claim, title=Hyperlink(claim["claim"], f"studies.html#{_anchor(study)}")))
    return PageSection(
        "Scoreboard",
        text=[f"Of {counts.sum()} checked claims: {tally}. {CLAIM_RULES} The table is also in claims.csv."],
        tables=[PageTable(header=CLAIMS_HEADER, rows=rows)],
    )


def _study_section(study: xr.DataTree) -> PageSection:
    rows = []
    for _, claim in _claims(study).iterrows():
        exact = None if pd.isna(claim["exact"]) else f"{claim['exact']:.3g}"
        rows.append([*_claim_row(claim, title=claim["claim"]), exact])
    return PageSection(
        study.attrs["title"],
        text=[study.attrs["method"]],
        charts=[Chart.from_dataset(chart) for chart in study["charts"].children.values()],
        tables=[PageTable(header=[*CLAIMS_HEADER, "exact law"], rows=rows)],
        anchor=_anchor(study),
    )


def _claim_row(claim: pd.Series, title: str | Hyperlink) -> list[object]:
    return [
        Badge(claim["verdict"], CLAIM_TONES[claim["verdict"]]),
        title,
        claim["source"],
        f"{claim['predicted']:.4g}",
        f"{claim['measured']:.4g}",
        f"{claim['low']:.4g} to {claim['high']:.4g}",
    ]


def _claims(study: xr.DataTree) -> pd.DataFrame:
    return study["claims"].to_dataset().to_dataframe().reset_index()


def _anchor(study: xr.DataTree) -> str:
    return json_attr(study, "config")["study"]
