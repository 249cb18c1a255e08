"""What a column of a DataFrame holds, whichever of Python's and pandas' types it is written in."""

import datetime
import numbers
from decimal import Decimal
from typing import Literal

import pandas as pd

Kind = Literal["number", "date", "duration", "category"]
_KIND_BY_DTYPE_LETTER: dict[str, Kind] = {"i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}


def kind_of(values: pd.Series) -> Kind:
    """Whatever is no number, date or duration is a category, as are True and False."""
    return _KIND_BY_DTYPE_LETTER.get(native(values).dtype.kind, "category")


def native(values: pd.Series) -> pd.Series:
    """The column in the dtype of its kind. Objects such as `Decimal` and `date` become floats and timestamps."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if values.dtype.kind in _KIND_BY_DTYPE_LETTER and not isinstance(values.dtype, pd.ArrowDtype):
        return values
    if values.dtype == "str" or isinstance(values.dtype, pd.CategoricalDtype):
        return values
    return _by_python_type(values)


def _by_python_type(values: pd.Series) -> pd.Series:
    """A column of mixed types stays as it is."""
    objects = values.astype(object).where(values.notna(), None)
    types = set(map(type, objects.dropna()))

    def all_are(*wanted: type) -> bool:
        return bool(types) and all(issubclass(found, wanted) and found is not bool for found in types)

    if all_are(datetime.timedelta):
        return pd.to_timedelta(objects)
    if all_are(numbers.Integral):
        return pd.to_numeric(objects)  # long codes keep every digit
    if all_are(numbers.Real, Decimal):
        return objects.astype(float)
    if all_are(datetime.date):
        return pd.to_datetime(objects, utc=True).dt.tz_localize(None)
    if all_are(datetime.time):
        return pd.to_timedelta(objects.map(lambda time: f"{time:%H:%M:%S.%f}", na_action="ignore"))
    if all_are(str):
        return objects.astype("str")
    return values
