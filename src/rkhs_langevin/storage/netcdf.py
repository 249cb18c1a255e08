"""`rl.save` and `rl.load`: netCDF files that say what they are. docs/formats.md describes them."""

import json
import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, cast

import xarray as xr

from rkhs_langevin._version import __version__
from rkhs_langevin.errors import InputError
from rkhs_langevin.storage import attributes
from rkhs_langevin.storage.checksums import DamagedFileError, append_checksum, verify_checksum
from rkhs_langevin.storage.files import PathLike, replacing

FORMAT_VERSION = 2
# The format promises these attributes as JSON text, to readers other than this one too.
JSON_ATTRIBUTES = ("config", "settings", "summary", "theory", "notes", "estimator", "layout")

_NETCDF_LOCK = threading.Lock()  # netCDF4 is not thread-safe, even on different files


def save(data: xr.DataTree | xr.Dataset, path: PathLike, kind: str | None = None, **attrs: object) -> None:
    """Write a run, or any xarray data, to a [netCDF file with a checksum](formats.md), whole or not at all.

    Args:
        data: The result of `rl.sample`, or another tree or Dataset. It is left as it is.
        path: The file, whose folders are made if need be. One that exists is replaced, and keeps its permissions.
        kind: What the file says that it holds; by default the attribute `kind` of `data`, or else "run".
        **attrs: [Any attributes of your own](formats.md#attributes), which join those of `data`.

    Raises:
        InputError: If an attribute cannot be stored, or `path` is not a regular file.
        OSError: If the write fails, as on a full disk. An earlier file is then untouched.
    """
    if not isinstance(data, xr.DataTree | xr.Dataset):
        raise InputError(f"save takes a run or an xarray Dataset, not a {type(data).__name__}")
    tree = data.copy() if isinstance(data, xr.DataTree) else xr.DataTree(data.copy())
    for name in JSON_ATTRIBUTES:
        if isinstance(attrs.get(name), dict | list):
            attrs[name] = _json_text(name, attrs[name])
    stamps = {
        "kind": kind or tree.attrs.get("kind", "run"),
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
    }
    tree.attrs = {**tree.attrs, **attrs, **stamps}
    _convert_attributes(tree, attributes.encode)
    _write(tree, path)


def load(path: PathLike, kind: str | None = None) -> xr.DataTree:
    """Read a file that `rl.save` or the workflow wrote, in [any format so far](formats.md).

    Args:
        path: The file.
        kind: The [kind](formats.md#kinds) that it must be, such as "run"; by default any.

    Returns:
        The whole tree, in memory, with its attributes. A Dataset comes back as a tree's root. The file is closed.

    Raises:
        InputError: If the file is absent, damaged, of another kind, or from another program or a later release.
    """
    tree, has_checksum = _read(path)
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


def json_attr(tree: xr.DataTree, name: str) -> Any:  # noqa: ANN401 - a JSON value
    """An attribute that was saved as a dict or list. Those in JSON_ATTRIBUTES, and all in format 1, load as text."""
    value = tree.attrs[name]
    return json.loads(value) if isinstance(value, str) else value


def _write(tree: xr.DataTree, path: PathLike) -> None:
    try:
        with replacing(path) as partial:
            with _NETCDF_LOCK:
                tree.to_netcdf(partial, engine="netcdf4")
            append_checksum(partial)
    except RuntimeError as error:  # how netCDF reports a full disk
        raise OSError(f"could not write {path} ({error}); is the disk full?") from None
    except AttributeError as error:  # how it refuses a name
        raise InputError(f"could not write {path}: netCDF refuses the name of an attribute ({error})") from None


def _read(path: PathLike) -> tuple[xr.DataTree, bool]:
    """The tree as it is stored, and whether the file has a checksum."""
    try:
        has_checksum = verify_checksum(os.path.expanduser(path))  # as xarray reads the name
        with _NETCDF_LOCK:
            return xr.load_datatree(path, engine="netcdf4"), has_checksum
    except DamagedFileError:
        raise  # it is a ValueError too, and has the better message
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, RuntimeError, ValueError, AttributeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path} is truncated, or not a netCDF file ({cause})") from None


def _json_text(name: str, value: object) -> str:
    try:
        return json.dumps(value)
    except TypeError as error:
        raise InputError(f"attribute {name!r} is stored as JSON text: {error}") from None


def _convert_attributes(tree: xr.DataTree, convert: Callable[[Mapping[str, object]], dict[str, object]]) -> None:
    """Convert, in place, those of every group and every variable."""
    for group in tree.subtree:
        group.attrs = convert(cast(dict[str, object], group.attrs))  # netCDF's names are text
        for variable in group.to_dataset(inherit=False).variables.values():
            variable.attrs = convert(variable.attrs)
