"""What the config's sections share: how numbers are read, and how keys fill an object's fields."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from rkhs_langevin.limits import MAX_SEED

FLAG_WORDS = ("true", "false", "yes", "no", "on", "off")

Instance = TypeVar("Instance")


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool) or str(value).lower() in FLAG_WORDS:
        raise ValueError("should be a number, not true or false")
    return value


def _whole(value: object) -> object:
    """Values arrive as text. Pydantic reads plain digits, and this reads 0x1F and 1e4."""
    if isinstance(value, str) and value.startswith(("0x", "0b")):
        return int(value, 0)
    if isinstance(value, str) and "e" in value.lower() and value[0].isdigit():
        return float(value)
    return _not_a_flag(value)


RealNumber = Annotated[float, BeforeValidator(_not_a_flag)]
WholeNumber = Annotated[int, BeforeValidator(_whole)]
Seed = Annotated[WholeNumber, Field(ge=0, le=MAX_SEED)]


class ConfigSection(BaseModel):
    """Refuses unknown keys, and numbers that are not finite."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


def field_names(kind: type) -> set[str]:
    """Those of a dataclass; any other class has none."""
    return {field.name for field in fields(kind)} if is_dataclass(kind) else set()


def configured(kind: type[Instance], values: Mapping[str, object]) -> Instance:
    """An instance of a loss, a kernel or a basis, from those of `values` that it has fields for."""
    wanted = field_names(kind)
    return kind(**{name: value for name, value in values.items() if name in wanted})
