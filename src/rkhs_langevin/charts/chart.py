"""A chart as data. The picture, the PDF and the CSV all come from it, so they cannot disagree."""

import json
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

SeriesStyle = Literal["line", "dashed", "dots", "marked", "crosses"]  # "marked" is a line with dots
LogAxes = Literal["", "x", "y", "xy"]

# Places in the palette.
BLACK = 6
GREY = -1

_POINT_FIELDS = ("x", "y", "low", "high")


@dataclass
class Series:
    """Points that are drawn alike. `low` and `high` give a band to a line, and bars to any other style."""

    label: str
    x: ArrayLike
    y: ArrayLike
    _: KW_ONLY
    style: SeriesStyle = "line"
    low: ArrayLike = np.nan
    high: ArrayLike = np.nan
    colour: int | None = None  # a place in the palette; None takes the next

    def points(self) -> pd.DataFrame:
        """A row for each point: the label, x, y, low and high."""
        numbers = {key: np.asarray(getattr(self, key), float) for key in _POINT_FIELDS}
        return pd.DataFrame({"series": self.label, **numbers})


@dataclass(kw_only=True)
class Chart:
    """One figure. Its `name` names its files, so it must be unique on its page."""

    name: str
    title: str
    caption: str
    x_label: str
    y_label: str
    series: list[Series]
    log: LogAxes = ""
    categories: list[str] | None = None  # names for y = 0, 1, 2, …; bars then lie along x

    def points(self) -> pd.DataFrame:
        """The points of every series, indexed by the series' number and then the point's."""
        return pd.concat([series.points() for series in self.series], keys=range(len(self.series)))

    def to_dataset(self) -> xr.Dataset:
        """The points as variables, and all else as JSON in the attribute `layout`."""
        points = self.points()
        columns = {"series": points.index.get_level_values(0)} | {key: points[key] for key in _POINT_FIELDS}
        variables = {key: ("point", np.asarray(column)) for key, column in columns.items()}
        layout = vars(self) | {"series": [[series.label, series.style, series.colour] for series in self.series]}
        return xr.Dataset(variables, attrs={"layout": json.dumps(layout)})

    @classmethod
    def from_dataset(cls, data: xr.Dataset | xr.DataTree) -> Self:
        """The inverse of `to_dataset`."""
        layout = json.loads(data.attrs["layout"])
        points = {key: np.asarray(data[key]) for key in ("series", *_POINT_FIELDS)}
        series = []
        for index, (label, style, colour) in enumerate(layout.pop("series")):
            own = points["series"] == index
            numbers = {key: points[key][own] for key in _POINT_FIELDS}
            series.append(Series(label, style=style, colour=colour, **numbers))
        return cls(series=series, **layout)
