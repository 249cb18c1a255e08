"""The options that settle an ambiguous table. The config and the command line both take them from here."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rkhs_langevin.errors import InputError, unknown

Documented = TypeVar("Documented", bound=Callable[..., object])


class ReadOptions(BaseModel):
    """Each option's type, default and description. `help`, the flags and the config's reference show these."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    header_line: int | None = Field(None, ge=0, description="The line that holds the column names; 0 for none.")
    delimiter: str | None = Field(None, min_length=1, max_length=1, description="The character between cells.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    dates: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="The order of dates such as 01/02/2024.")
    encoding: str = Field("utf-8-sig", description="The text encoding, such as cp1252 or utf-16.")
    sheet: str | None = Field(None, description="The sheet of a workbook.")
    missing: list[str] = Field([], description="Further words or numbers that mean a missing value.")
    text: list[str] = Field([], description="Columns to read as categories, exactly as written.")
    numbers: list[str] = Field([], description="Columns in which cells such as 02134 are numbers, and not codes.")
    drop: list[str] = Field([], description="Columns to leave out.")
    skip_lines: list[int] = Field([], description="Lines to leave out, counted from 1.")


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions` as keywords, for type checkers, which cannot derive them."""

    header_line: int | None
    delimiter: str | None
    decimal: Literal[".", ","] | None
    dates: Literal["dmy", "mdy", "ymd"] | None
    encoding: str
    sheet: str | None
    missing: Sequence[str | float]
    text: Sequence[str]
    numbers: Sequence[str]
    drop: Sequence[str]
    skip_lines: Sequence[int]


def documents_options(function: Documented) -> Documented:
    """Replace the line `{reading options}` in a function's docstring by a line for each option."""
    entries = [f"{name}: {field.description}" for name, field in ReadOptions.model_fields.items()]

    def indented_entries(line: re.Match[str]) -> str:
        return "\n".join(line["indent"] + entry for entry in entries)

    if function.__doc__:  # python -OO drops docstrings
        function.__doc__ = re.sub(r"(?P<indent> *)\{reading options\}", indented_entries, function.__doc__)
    return function


def option(name: str) -> str:
    """An option as messages name it."""
    return f"--{name.replace('_', '-')}"


def checked_options(given: Mapping[str, object]) -> ReadOptions:
    """The options, or an error that names the first that cannot be used."""
    for name in given:
        if name not in ReadOptions.model_fields:
            raise unknown("reading option", name, ReadOptions.model_fields)
    try:
        return ReadOptions.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{option(str(first['loc'][0]))}: {first['msg']}") from None
