"""Charts drawn with matplotlib."""

import io
import itertools
import math
import warnings
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rkhs_langevin.charts.chart import GREY, Chart, Series, SeriesStyle
from rkhs_langevin.report.log_ticks import set_log_ticks

PictureFormat = Literal["svg", "pdf", "png"]

# Okabe and Ito's colours, which colour-blind readers can tell apart; grey comes last.
PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a8f98"]
MARKERS = dict(zip(PALETTE, "os^vD<>o", strict=True))
LINE_OPTIONS: dict[SeriesStyle, dict[str, Any]] = {
    "line": {},
    "dashed": {"linestyle": "--", "linewidth": 1.2},
    "dots": {"linestyle": "", "marker": "o", "markersize": 3.5, "markeredgewidth": 0},
    "marked": {"marker": "o", "markersize": 4},
    "crosses": {"linestyle": "", "marker": "x", "markersize": 4.5},
}
HOLLOW_OPTIONS = {"markersize": 4.5, "fillstyle": "none", "markeredgewidth": 1}
MOST_HOLLOW_POINTS = 150  # hollow shapes let equal series both show, but many of them make a tangle
RC_PARAMS: Any = {  # matplotlib's type for the keys differs between its versions
    "text.parse_math": False,  # a column named $a$ stays text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "grid.color": "#eceef1",
    "axes.axisbelow": True,
    "lines.linewidth": 1.6,
    "pdf.fonttype": 42,  # TrueType, which journals ask for
    "svg.hashsalt": "rkhs-langevin",  # the same chart gives the same bytes
}
UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # for the same reason
DOTS_PER_INCH = 160  # of a PNG

# In inches. Two figures fit side by side on a page, and categories and the legend add to the height.
FIGURE_WIDTH = 5.2
PLOT_HEIGHT = 3.2
X_AXIS_HEIGHT = 0.8
CATEGORY_HEIGHT = 0.2
LEGEND_ROW_HEIGHT = 0.19

# In characters. Longer text is cut, since it would squeeze the plot or leave the figure.
LONGEST_X_LABEL = 70
LONGEST_Y_LABEL = 48
LONGEST_CATEGORY = 30
LONGEST_LEGEND_LABEL = 48
LONGEST_IN_TWO_COLUMNS = 27


def render(chart: Chart, formats: tuple[PictureFormat, ...]) -> list[bytes]:
    """The content of a file in each format."""
    with mpl.rc_context(RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _draw(chart)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # laid out once, for all formats
        return [_content(figure, picture_format) for picture_format in formats]


def _draw(chart: Chart) -> Figure:
    labels = [series.label[:LONGEST_LEGEND_LABEL] for series in chart.series]
    legend_columns = 1 if max(map(len, labels)) > LONGEST_IN_TWO_COLUMNS else 2
    legend_rows = math.ceil(len(labels) / legend_columns) if len(labels) > 1 else 0
    plot_height = max(PLOT_HEIGHT, X_AXIS_HEIGHT + CATEGORY_HEIGHT * len(chart.categories or ()))
    figure = Figure((FIGURE_WIDTH, plot_height + LEGEND_ROW_HEIGHT * legend_rows), layout="constrained")
    axes = figure.subplots()
    lines = []
    for series, colour in zip(chart.series, _colours(chart), strict=True):
        _draw_errors(axes, series, colour, sideways=bool(chart.categories))
        lines.append(_draw_points(axes, series, colour))
    _set_axes(axes, chart)
    if legend_rows:
        figure.legend(lines, labels, loc="outside lower center", ncols=legend_columns, frameon=False, fontsize=9)
    return figure


def _colours(chart: Chart) -> list[str]:
    """One for each series. Grey is given only on request."""
    without_grey = PALETTE[:GREY]
    in_turn = itertools.cycle(without_grey)
    colours = []
    for series in chart.series:
        if series.colour is None:
            colours.append(next(in_turn))
        elif series.colour == GREY:
            colours.append(PALETTE[GREY])
        else:
            colours.append(without_grey[series.colour % len(without_grey)])
    return colours


def _draw_errors(axes: Axes, series: Series, colour: str, sideways: bool) -> None:
    x, y, low, high = np.broadcast_arrays(series.x, series.y, series.low, series.high)
    if not np.isfinite(low).any():
        return
    if series.style == "line":
        axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    elif sideways:
        axes.hlines(y, low, high, color=colour, linewidth=1, alpha=0.5)
    else:
        axes.vlines(x, low, high, color=colour, linewidth=1, alpha=0.5)


def _draw_points(axes: Axes, series: Series, colour: str) -> Line2D:
    x, y = np.broadcast_arrays(series.x, series.y)
    options = LINE_OPTIONS[series.style]
    if series.style in ("dots", "marked") and len(x) <= MOST_HOLLOW_POINTS:
        options = options | HOLLOW_OPTIONS | {"marker": MARKERS[colour]}
    return axes.plot(x, y, color=colour, **options)[0]


def _set_axes(axes: Axes, chart: Chart) -> None:
    axes.set(xlabel=chart.x_label[:LONGEST_X_LABEL], ylabel=chart.y_label[:LONGEST_Y_LABEL])
    if "x" in chart.log:
        axes.set_xscale("log")
        set_log_ticks(axes.xaxis)
    if "y" in chart.log:
        axes.set_yscale("log")
        set_log_ticks(axes.yaxis)
    if chart.categories:
        axes.set_yticks(range(len(chart.categories)), [name[:LONGEST_CATEGORY] for name in chart.categories])
        axes.invert_yaxis()


def _content(figure: Figure, picture_format: PictureFormat) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=picture_format, dpi=DOTS_PER_INCH, metadata=UNDATED.get(picture_format))
    return buffer.getvalue()
