"""netCDF files that say what they are. docs/formats.md describes them."""

import json
import os
import threading
from collections.abc import Callable, Mapping
from typing import Any

import xarray as xr

from rkhs_langevin._version import __version__
from rkhs_langevin.errors import InputError
from rkhs_langevin.storage import attributes
from rkhs_langevin.storage.checksums import DamagedFileError, append_checksum, verify_checksum
from rkhs_langevin.storage.files import PathLike, replacing

FORMAT_VERSION = 2
# The format promises these attributes as JSON text, to readers other than this one too.
JSON_TEXT = ("config", "settings", "summary", "theory", "notes", "estimator", "layout")

_NETCDF_LOCK = threading.Lock()  # netCDF4 is not thread-safe, even on different files


def save(data: xr.DataTree | xr.Dataset, path: PathLike, kind: str | None = None, **attrs: Any) -> None:
    """Write `data` whole or not at all, with `attrs` added to its own. Its kind is by default its own, or "run"."""
    if not isinstance(data, xr.DataTree | xr.Dataset):
        raise InputError(f"save takes a run or an xarray Dataset, not a {type(data).__name__}")
    tree = data.copy() if isinstance(data, xr.DataTree) else xr.DataTree(data.copy())
    for name in JSON_TEXT:
        if isinstance(attrs.get(name), dict | list):
            attrs[name] = _json_text(name, attrs[name])
    stamps = {
        "kind": kind or tree.attrs.get("kind", "run"),
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
    }
    tree.attrs = {**tree.attrs, **attrs, **stamps}
    _convert_attributes(tree, attributes.encode)
    try:
        with replacing(path) as partial:
            with _NETCDF_LOCK:
                tree.to_netcdf(partial, engine="netcdf4")
            append_checksum(partial)
    except RuntimeError as error:  # how netCDF reports a full disk
        raise OSError(f"could not write {path} ({error}); is the disk full?") from None
    except AttributeError as error:  # how it refuses a name
        raise InputError(f"could not write {path}: netCDF refuses the name of an attribute ({error})") from None


def load(path: PathLike, kind: str | None = None) -> xr.DataTree:
    """Read a file of any format so far into memory, and close it."""
    try:
        has_checksum = verify_checksum(os.path.expanduser(path))  # as xarray reads the name
        with _NETCDF_LOCK:
            tree = xr.load_datatree(path, engine="netcdf4")
    except DamagedFileError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, RuntimeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is truncated, or not a netCDF file ({getattr(error, 'strerror', error)})") from None
    if not {"format_version", "kind", "package_version"} <= set(tree.attrs):
        raise InputError(f"{path} was not written by rkhs-langevin")
    if tree.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} needs rkhs-langevin {tree.attrs['package_version']} or later")
    if tree.attrs["format_version"] >= 2:  # format 1 has neither checksums nor encoded attributes
        if not has_checksum:
            raise DamagedFileError(f"{path} is damaged, or another program has rewritten it: its checksum is gone")
        _convert_attributes(tree, attributes.decode)
    if kind and tree.attrs["kind"] != kind:
        raise InputError(f"{path} holds a {tree.attrs['kind']}, not a {kind}")
    return tree


def json_attr(tree: xr.DataTree, name: str) -> Any:
    """An attribute that was saved as a dict or list. Those in JSON_TEXT, and all in format 1, load as text."""
    value = tree.attrs[name]
    return json.loads(value) if isinstance(value, str) else value


def _json_text(name: str, value: object) -> str:
    try:
        return json.dumps(value)
    except TypeError as error:
        raise InputError(f"attribute {name!r} is stored as JSON text: {error}") from None


def _convert_attributes(tree: xr.DataTree, convert: Callable[[Mapping[str, Any]], dict[str, Any]]) -> None:
    for group in tree.subtree:
        group.attrs = convert(group.attrs)
        for variable in group.to_dataset(inherit=False).variables.values():
            variable.attrs = convert(variable.attrs)
