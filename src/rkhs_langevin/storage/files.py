"""Writing files so that a failure leaves the old one whole and no new one that looks complete."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rkhs_langevin.errors import InputError

PathLike = str | os.PathLike[str]
KEPT_OF_NAME = 100  # characters in a partial file's name, which must fit where the file's own name only just does


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a name beside `path` to write to; on success that file takes its place.

    As with a plain write, a symbolic link is followed, and a file that exists keeps its permissions.
    """
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.lexists(target) and not target.is_file():
        raise InputError(f"{path} is not a regular file, so it cannot be written")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name[:KEPT_OF_NAME]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        if target.exists():
            partial.touch(mode=0o600)  # the old file may be private, so nobody else may read the new one yet
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            _copy_permissions(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):  # only a member of the group may choose it, and only root the owner
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(PermissionError):  # some file systems have no modes
        shutil.copymode(old, new)
