"""A checksum of a file's bytes, kept as its last line. Readers of netCDF-4 and zip files ignore that line.

It covers every byte, and is checked before any parser sees the file: HDF5 can crash on damaged metadata.
"""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from rkhs_langevin.errors import InputError
from rkhs_langevin.storage.files import PathLike

CHECKSUM_MARKER = b"\nrkhs-langevin sha256 "
CHECKSUM_LINE_BYTES = len(CHECKSUM_MARKER) + 64 + 1  # the digest in hexadecimal, and a newline
BLOCK_BYTES = 2**20  # read at a time, so that a large file takes no memory


class DamagedFileError(InputError):
    """A file whose bytes are not those that were written."""


def append_checksum(path: Path) -> None:
    """Close a finished file with the checksum of all that it holds."""
    with path.open("r+b") as file:
        file.write(_checksum_line(file, path.stat().st_size))


def verify_checksum(path: PathLike) -> bool:
    """Whether the file has a checksum. If it has one that its bytes do not match, this raises an error."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        length = max(0, size - CHECKSUM_LINE_BYTES)
        file.seek(length)
        line = file.read()
        if not line.startswith(CHECKSUM_MARKER):
            return False
        file.seek(0)
        if line != _checksum_line(file, length):
            raise DamagedFileError(f"{path} is damaged: its bytes do not match their checksum")
    return True


def _checksum_line(file: BinaryIO, length: int) -> bytes:
    """The line for the file's next `length` bytes, which this reads."""
    digest = hashlib.sha256()
    for start in range(0, length, BLOCK_BYTES):
        digest.update(file.read(min(BLOCK_BYTES, length - start)))
    return CHECKSUM_MARKER + digest.hexdigest().encode() + b"\n"
