"""The section on assumptions and bounds. `theories` holds each run's stored `theory.bounds.analyse`, by its name."""

import math
from collections.abc import Mapping

from rkhs_langevin.report.page import Badge, PageSection, PageTable, Tone
from rkhs_langevin.report.runs import JsonObject

ASSUMPTION_TONES: dict[str, Tone] = {"holds": "good", "fails": "bad"}


def theory_section(theories: Mapping[str, JsonObject]) -> PageSection:
    """The runs share a problem, so the first speaks for all on the assumptions."""
    first = next(iter(theories.values()))
    largest_terms = " ".join(_largest_term(name, theory) for name, theory in theories.items())
    constants = {name: theory["constants"] for name, theory in theories.items()}
    return PageSection(
        "Assumptions and bounds",
        text=[_dissipativity_case(first), largest_terms],
        tables=[
            _assumptions_table(first),
            _terms_table(theories),
            PageTable.of_columns(constants, caption="Constants", folded=True),
        ],
    )


def _dissipativity_case(theory: JsonObject) -> str:
    text = f"Dissipativity case: {theory['case']}."
    if theory["constants"]["‖x*‖"] == math.inf:
        text += " L has no minimiser x* within reach: ‖x‖ keeps growing as λ falls. L(x*) is the least value found."
    return text


def _largest_term(name: str, theory: JsonObject) -> str:
    _value, _formula, _unknown, remedy = theory["terms"][theory["dominant"]]
    return f"For {name}, the largest term is {theory['dominant']}: {remedy}."


def _assumptions_table(theory: JsonObject) -> PageTable:
    rows = [
        [name, Badge(status, ASSUMPTION_TONES.get(status, "plain")), reason]
        for name, (status, reason) in theory["assumptions"].items()
    ]
    return PageTable(header=["assumption", "status", "why"], rows=rows)


def _terms_table(theories: Mapping[str, JsonObject]) -> PageTable:
    """A run may lack a term, as GLD lacks that of the minibatch."""
    descriptions = {}
    values = {}
    for run, theory in theories.items():
        for term, (value, formula, unknown, _remedy) in theory["terms"].items():
            descriptions[term] = formula, unknown
            values[term, run] = value
    rows = []
    for term, (formula, unknown) in descriptions.items():
        by_run = [values.get((term, run)) for run in theories]
        rows.append([term, formula, *by_run, unknown])
    return PageTable(
        caption=(
            "The terms of Theorems 4 and 5, with unknown constants set to 1 and κ to 0. They rank the errors; "
            "their sum is no guarantee."
        ),
        header=["term", "formula", *theories, "unknown constants"],
        rows=rows,
    )
