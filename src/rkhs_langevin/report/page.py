"""A page as data, and writing it as one self-contained HTML file."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from rkhs_langevin._version import __version__
from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.report.formatting import shown
from rkhs_langevin.storage.files import PathLike, replacing, write_text
from rkhs_langevin.tables.spreadsheet import write_csv

Tone = Literal["good", "fair", "bad", "plain"]  # classes in style.css


class Hyperlink(NamedTuple):
    """A cell that leads to another page."""

    text: str
    target: str


class Badge(NamedTuple):
    """A cell whose colour gives a judgement."""

    text: str
    tone: Tone


@dataclass(kw_only=True)
class PageTable:
    """A cell is a `Hyperlink`, a `Badge`, or any value for `shown`. A folded table shows its caption until opened."""

    caption: str = ""
    header: list[str]
    rows: Sequence[Sequence[object]]
    folded: bool = False

    @classmethod
    def of_columns(cls, columns: Mapping[str, Mapping[str, object]], caption: str = "", folded: bool = False) -> Self:
        """A row for each key that has a value in some column."""
        keys = dict.fromkeys(key for column in columns.values() for key in column)
        rows = []
        for key in keys:
            values = [column.get(key) for column in columns.values()]
            if any(value is not None for value in values):
                rows.append([key, *values])
        return cls(caption=caption, header=["", *columns], rows=rows, folded=folded)


@dataclass
class PageSection:
    """Paragraphs, then charts, then tables. Without an `anchor`, links name the section by its number."""

    title: str
    text: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[PageTable] = field(default_factory=list)
    anchor: str = ""

    def as_one_of_several(self, label: str, number: int) -> Self:
        """For a sweep, which repeats the section: its title gains the label, and its charts' names the number."""
        charts = [replace(chart, name=f"{chart.name}_{number}") for chart in self.charts]
        return replace(self, title=f"{self.title} ({label})", charts=charts)


@dataclass
class Page:
    """The lead and the alerts stand above the sections."""

    title: str
    lead: str
    sections: list[PageSection] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)


def write_page(page: Page, path: PathLike, figures: str | None = None, home: str | None = None) -> None:
    """`figures` is a folder for the charts' PDFs and CSVs, and `home` a page to link to; both relative to the page."""
    path = Path(path)
    folder = path.parent / figures if figures else None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    pictures = {}
    for section in page.sections:
        for chart in section.charts:
            pictures[chart.name] = base64.b64encode(_draw_and_export(chart, folder)).decode()
    environment = Environment(
        loader=PackageLoader("rkhs_langevin.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["shown"] = shown
    template = environment.get_template("page.html")
    write_text(path, template.render(page=page, pictures=pictures, figures=figures, home=home, version=__version__))


def _draw_and_export(chart: Chart, folder: Path | None) -> bytes:
    """The chart's SVG. Its PDF and CSV are written into `folder`, if there is one."""
    from rkhs_langevin.report.drawing import render  # a page without charts need not wait for matplotlib

    if folder is None:
        return render(chart, ("svg",))[0]
    svg, pdf = render(chart, ("svg", "pdf"))
    with replacing(folder / f"{chart.name}.pdf") as partial:
        partial.write_bytes(pdf)
    write_csv(chart.points(), folder / f"{chart.name}.csv")
    return svg
