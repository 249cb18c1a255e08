"""Charts drawn with matplotlib."""

import io
import itertools
import math
import warnings
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from rkhs_langevin.charts.chart import Chart, Series

# Okabe and Ito's colours, which colour-blind readers can tell apart; grey comes last.
PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a8f98"]
STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "dashed": {"linestyle": "--", "linewidth": 1.2},
    "dots": {"linestyle": "", "marker": "o", "markersize": 3.5, "markeredgewidth": 0},
    "marked": {"marker": "o", "markersize": 4},
    "crosses": {"linestyle": "", "marker": "x", "markersize": 4.5},
}
SETTINGS: Any = {
    "text.parse_math": False,  # a column named $a$ stays text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "grid.color": "#eceef1",
    "axes.axisbelow": True,
    "lines.linewidth": 1.6,
    "pdf.fonttype": 42,
    "svg.hashsalt": "rkhs-langevin",
}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _log_label(value: float, _: Any) -> str:
    if 1e-3 <= value < 1e4:
        return f"{value:g}"
    power = math.floor(math.log10(value) + 1e-9)
    return (f"{value / 10.0**power:g}×10" if value / 10.0**power > 1.01 else "10") + str(power).translate(_RAISED)


def _log_ticks(axis: Any) -> None:
    low, high = axis.get_view_interval()
    decades = math.log10(high / low)
    locator = (
        ticker.LogLocator(subs=(1,) if decades > 2 else (1, 2, 5), numticks=8)
        if decades > 0.7
        else ticker.MaxNLocator(5)
    )
    axis.set_major_locator(locator)
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: _log_label(value, _) if value > 0 else ""))
    axis.set_minor_locator(ticker.NullLocator())


def _plot(axes: Any, series: Series, colour: str, sideways: bool) -> Any:
    x, y, low, high = np.broadcast_arrays(series.x, series.y, series.low, series.high)
    if np.isfinite(low).any():
        if series.style == "line":
            axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        else:
            (axes.hlines if sideways else axes.vlines)(
                y if sideways else x, low, high, color=colour, linewidth=1, alpha=0.5
            )
    style = STYLES[series.style]
    if (
        series.style in ("dots", "marked") and len(x) <= 150
    ):  # hollow and of differing shapes, so that equal series both show
        style = style | {
            "marker": "os^vD<>o"[PALETTE.index(colour)],
            "markersize": 4.5,
            "fillstyle": "none",
            "markeredgewidth": 1,
        }
    return axes.plot(x, y, color=colour, **style)[0]


def render(chart: Chart, formats: tuple[str, ...]) -> list[bytes]:
    with mpl.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        labels = [series.label[:48] for series in chart.series]
        columns = 1 if max(map(len, labels)) > 27 else 2
        legend_rows = math.ceil(len(labels) / columns) * (len(labels) > 1)
        figure = Figure(
            (5.2, max(3.2, 0.8 + 0.2 * len(chart.categories or ())) + 0.19 * legend_rows), layout="constrained"
        )
        axes, cycle = figure.subplots(), itertools.cycle(PALETTE[:-1])
        colours = [
            next(cycle) if s.colour is None else PALETTE[s.colour % 7 if s.colour >= 0 else -1] for s in chart.series
        ]
        lines = [
            _plot(axes, series, colour, bool(chart.categories))
            for series, colour in zip(chart.series, colours, strict=True)
        ]
        axes.set(xlabel=chart.x_label[:70], ylabel=chart.y_label[:48])
        for name in chart.log:
            getattr(axes, f"set_{name}scale")("log")
            _log_ticks(getattr(axes, f"{name}axis"))
        if chart.categories:
            axes.set_yticks(range(len(chart.categories)), [name[:30] for name in chart.categories])
            axes.invert_yaxis()
        if legend_rows:
            figure.legend(lines, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # laid out once, for all formats
        files = []
        for kind in formats:
            figure.savefig(
                buffer := io.BytesIO(),
                format=kind,
                dpi=160,
                metadata={"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind),
            )
            files.append(buffer.getvalue())
    return files
