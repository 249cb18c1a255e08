"""A chart as data. The picture, the PDF and the CSV all come from it, so they cannot disagree."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


@dataclass
class Series:
    """`style` is line, dashed, dots, marked (a line with dots) or crosses. `low` and `high` give a band or bars."""

    label: str
    x: Any
    y: Any
    style: str = "line"
    low: Any = np.nan
    high: Any = np.nan
    colour: int | None = None  # a place in the palette; None takes the next, and −1 is grey


@dataclass
class Chart:
    name: str
    title: str
    caption: str
    x_label: str
    y_label: str
    series: list[Series]
    log: str = ""  # the axes that are logarithmic: "", "x", "y" or "xy"
    categories: list[str] | None = None  # names for y = 0, 1, 2, …

    def points(self) -> pd.DataFrame:
        frames = [
            pd.DataFrame({"series": series.label, **{key: np.asarray(getattr(series, key), float) for key in _NUMBERS}})
            for series in self.series
        ]
        return pd.concat(frames, keys=range(len(frames)))

    def to_dataset(self) -> xr.Dataset:
        points = self.points()
        layout = {**vars(self), "series": [[series.label, series.style, series.colour] for series in self.series]}
        columns = {"series": points.index.get_level_values(0), **{key: points[key] for key in _NUMBERS}}
        return xr.Dataset(
            {key: ("point", np.asarray(column)) for key, column in columns.items()},
            attrs={"layout": json.dumps(layout)},
        )

    @classmethod
    def from_dataset(cls, data: Any) -> "Chart":
        layout, series = json.loads(data.attrs["layout"]), []
        for index, (label, style, colour) in enumerate(layout.pop("series")):
            numbers = {key: data[key].values[data["series"].values == index] for key in _NUMBERS}
            series.append(Series(label, style=style, colour=colour, **numbers))
        return cls(series=series, **layout)


_NUMBERS = ("x", "y", "low", "high")
