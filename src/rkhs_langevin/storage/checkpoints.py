"""A checkpoint file: NumPy's npz, written whole or not at all, and closed by a checksum.

It holds a count, "done", and sections of arrays. The array "x" of the section "run" is stored as "run.x".
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike

from rkhs_langevin.storage.checksums import DamagedFileError, append_checksum, verify_checksum
from rkhs_langevin.storage.files import replacing

NamedArrays = dict[str, np.ndarray]


def write_checkpoint(path: Path, done: int, sections: Mapping[str, Mapping[str, ArrayLike]]) -> None:
    """Save the state of a run that has `done` so many steps, moves or rounds."""
    arrays = {"done": np.asarray(done), **join_sections(sections)}
    with replacing(path) as partial:
        with partial.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]  # mypy fears that one is named allow_pickle
        append_checksum(partial)


def verified_progress(path: Path) -> int:
    """The count that the file was written with. A file that is not whole is refused."""
    try:
        intact = verify_checksum(path)
    except DamagedFileError:
        intact = False
    if not intact:
        raise DamagedFileError(f"{path} is damaged: delete it to start over")
    with open_checkpoint(path) as arrays:
        return int(arrays["done"])


def open_checkpoint(path: Path) -> NpzFile:
    """The arrays of a file that has been verified, for a `with` statement. Each is read only when asked for."""
    return np.load(path)


def join_sections(sections: Mapping[str, Mapping[str, ArrayLike]]) -> NamedArrays:
    """The arrays of all sections, each under a name that begins with its section's. Sections may be nested."""
    return {
        f"{title}.{name}": np.asanyarray(array) for title, arrays in sections.items() for name, array in arrays.items()
    }


def section(title: str, arrays: Mapping[str, np.ndarray]) -> NamedArrays:
    """One of the sections that were joined; empty if there was none of that title."""
    prefix = f"{title}."
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def with_numbers(arrays: NamedArrays) -> dict[str, object]:
    """The values as they were saved: the file makes each single number an array of no dimensions."""
    return {name: array if array.ndim else array.item() for name, array in arrays.items()}
