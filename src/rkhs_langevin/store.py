"""netCDF files that say what they are. docs/formats.md describes them."""

import json
from typing import Any

import xarray as xr

from rkhs_langevin import __version__
from rkhs_langevin.errors import InputError
from rkhs_langevin.files import PathLike, replacing

FORMAT_VERSION = 1


def save(data: xr.DataTree | xr.Dataset, path: PathLike, kind: str = "run", **attrs: Any) -> None:
    """Write `data` whole or not at all. Attributes that are not numbers or text are stored as JSON."""
    tree = data.copy() if isinstance(data, xr.DataTree) else xr.DataTree(data)
    stamps = {"kind": kind, "format_version": FORMAT_VERSION, "package_version": __version__}
    encoded = {name: json.dumps(value) if isinstance(value, dict | list) else value for name, value in attrs.items()}
    tree.attrs = {**tree.attrs, **encoded, **stamps}
    try:
        with replacing(path) as partial:
            tree.to_netcdf(partial, engine="netcdf4")
    except RuntimeError as error:  # how netCDF reports a full disk
        raise OSError(f"could not write {path} ({error}); is the disk full?") from None


def load(path: PathLike, kind: str | None = None) -> xr.DataTree:
    """Read a file into memory, and close it."""
    try:
        tree = xr.load_datatree(path, engine="netcdf4")
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is truncated, or not a netCDF file ({getattr(error, 'strerror', error)})") from None
    if not {"format_version", "kind", "package_version"} <= set(tree.attrs):
        raise InputError(f"{path} was not written by rkhs-langevin")
    if tree.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} needs rkhs-langevin {tree.attrs['package_version']} or later")
    if kind and tree.attrs["kind"] != kind:
        raise InputError(f"{path} holds a {tree.attrs['kind']}, not a {kind}")
    return tree


def json_attr(tree: xr.DataTree, name: str) -> Any:
    return json.loads(tree.attrs[name])
