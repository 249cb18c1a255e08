"""The front page with its scoreboard, and the page of the studies."""

from typing import Any

import pandas as pd

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.report.page import Badge, Link, Page, Section, Table, shown
from rkhs_langevin.storage.netcdf import json_attr

COLUMNS = ["claim", "source", "predicted", "measured", "low", "high", "verdict"]
TONES = {"holds": "good", "loose": "fair", "contradicted": "bad", "inconclusive": "plain"}
RULES = (
    "A claim holds if the measurement is within 0.1 of the exponent, or 10% of the bound or value. It is loose if the "
    "measurement is better by more, and contradicted if its whole 95% interval is worse by more."
)


def claims_table(studies: list[Any]) -> pd.DataFrame:
    tables = [study["claims"].to_dataset().to_dataframe().reset_index()[COLUMNS] for study in studies]
    return pd.concat(tables) if tables else pd.DataFrame(columns=COLUMNS)


def _rows(study: Any, link: bool) -> list[list[Any]]:
    target = f"studies.html#{json_attr(study, 'config')['study']}"
    return [
        [
            Badge(claim.verdict, TONES[claim.verdict]),
            Link(claim.claim, target) if link else claim.claim,
            claim.source,
            *(f"{value:.4g}" for value in (claim.predicted, claim.measured)),
            f"{claim.low:.4g} to {claim.high:.4g}",
            *([] if link else [None if pd.isna(claim.exact) else f"{claim.exact:.3g}"]),
        ]
        for claim in study["claims"].to_dataset().to_dataframe().reset_index().itertuples()
    ]


HEADER = ["verdict", "claim", "source", "predicted", "measured", "95% interval"]


def studies_page(studies: list[Any]) -> Page:
    sections = []
    for study in studies:
        charts = [Chart.from_dataset(chart) for chart in study["charts"].children.values()]
        table = Table("", [*HEADER, "exact law"], _rows(study, link=False))
        sections.append(
            Section(study.attrs["title"], [study.attrs["method"]], charts, [table], json_attr(study, "config")["study"])
        )
    return Page(
        "Studies",
        f"The claims of Muzellec et al. (2022) and Xu et al. (2018), measured on the real samplers. {RULES}",
        sections,
    )


def front_page(results: dict[str, list[Any]], descriptions: dict[str, str], studies: list[Any]) -> Page:
    page = Page("rkhs-langevin", "Gradient Langevin dynamics in a reproducing kernel Hilbert space.", [])
    rows = []
    for name, runs in results.items():
        converged = sum(int(run.attrs["converged"]) for run in runs)
        errors = pd.DataFrame([json_attr(run, "summary")["test_error"] for run in runs]).iloc[:, :1]
        ranges = [
            f"{metric} "
            + " to ".join(dict.fromkeys(shown(float(f"{end:.3g}")) for end in (values.min(), values.max())))
            for metric, values in errors.items()
        ]
        badge = Badge(f"{converged} of {len(runs)}", "good" if converged == len(runs) else "bad")
        rows.append([Link(name, f"{name}.html"), badge, "".join(ranges) or None, descriptions[name]])
        if converged < len(runs):
            page.alerts.append(f"Not converged: {len(runs) - converged} of the {len(runs)} runs of {name}.")
    if rows:
        page.sections.append(
            Section("Experiments", tables=[Table("", ["experiment", "converged", "test error", "what it shows"], rows)])
        )
    if studies:
        counts = claims_table(studies)["verdict"].value_counts()
        tally = ", ".join(f"{counts.get(verdict, 0)} {verdict}" for verdict in TONES)
        table = Table("", HEADER, [row for study in studies for row in _rows(study, link=True)])
        page.sections.append(
            Section(
                "Scoreboard",
                [f"Of {counts.sum()} checked claims: {tally}. {RULES} The table is also in claims.csv."],
                tables=[table],
            )
        )
    return page
