"""A page as data, and writing it as one self-contained HTML file."""

import base64
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from rkhs_langevin._version import __version__
from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.storage.files import PathLike, replacing, write_text
from rkhs_langevin.tables.spreadsheet import write_csv


class Link(NamedTuple):
    text: str
    target: str


class Badge(NamedTuple):
    text: str
    tone: str  # good, fair, bad or plain


@dataclass
class Table:
    caption: str
    header: list[str]
    rows: list[list[Any]]
    folded: bool = False


@dataclass
class Section:
    title: str
    text: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    anchor: str = ""


@dataclass
class Page:
    title: str
    lead: str
    sections: list[Section]
    alerts: list[str] = field(default_factory=list)


def shown(value: Any) -> str:
    if isinstance(value, float):
        if not math.isfinite(value):
            return "unknown" if math.isnan(value) else "∞" if value > 0 else "−∞"
        return (f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}").replace("-", "−")
    return "–" if value is None else f"{value:,}" if type(value) is int else str(value)


def with_error(value: float, error: float) -> str:
    """The value to the second digit of its error."""
    if not 0 < error < math.inf:
        return shown(float(value))
    digits = min(12, max(1, 2 + math.floor(math.log10(abs(value) + error)) - math.floor(math.log10(error))))
    return f"{value:.{digits}g} ± {error:.2g}".replace("-", "−")


def write_page(page: Page, path: PathLike, figures: str | None = None, home: str | None = None) -> None:
    """`figures` is a folder, relative to the page, for each chart's PDF and CSV."""
    path, pictures = Path(path), {}
    if figures:
        (path.parent / figures).mkdir(parents=True, exist_ok=True)
    for chart in (chart for section in page.sections for chart in section.charts):
        from rkhs_langevin.report.drawing import render

        svg, *pdf = render(chart, ("svg", "pdf") if figures else ("svg",))
        pictures[chart.name] = base64.b64encode(svg).decode()
        if figures:
            with replacing(path.parent / figures / f"{chart.name}.pdf") as partial:
                partial.write_bytes(pdf[0])
            write_csv(chart.points(), path.parent / figures / f"{chart.name}.csv")
    environment = Environment(
        loader=PackageLoader("rkhs_langevin.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["shown"] = shown
    context = {"page": page, "pictures": pictures, "figures": figures, "home": home, "version": __version__}
    write_text(path, environment.get_template("page.html").render(context))
