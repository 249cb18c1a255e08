"""The user's files that a job depends on, judged by their content and not by their dates.

Each such job has a manifest of digests among its inputs. It is rewritten only when a digest changes, which
makes Snakemake rerun the job. Snakemake's own checksums cover only small files, and only newer ones.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of_file
from rkhs_langevin.pipeline.imports import imported_files
from rkhs_langevin.storage.files import write_text

DIGEST_CACHE = Path(".snakemake/rkhs-langevin/digests")
CACHED_BYTES = 2**20  # a smaller file is hashed about as quickly as its digest is looked up
SETTLED_SECONDS = 2  # the coarsest clock of a file system: within it, a second edit may leave the dates alone

ContentDigests = dict[str, str | None]  # by path; None where there is no file


@dataclass
class Manifest:
    """The digests of the user's files that one job depends on."""

    named: ContentDigests = field(default_factory=dict)  # tables, plugins, and the modules that those import
    found: ContentDigests = field(default_factory=dict)  # what the plugins turned out to read, when the job last ran

    @classmethod
    def read(cls, path: Path) -> Self:
        """An empty one if the file is missing or damaged."""
        try:
            return cls(**json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return cls()  # it is then written anew, and the job reruns

    def write(self, path: Path) -> None:
        """Leaves the file and its date alone if it already says this."""
        if self != self.read(path):
            write_text(path, json.dumps(asdict(self), indent=1, sort_keys=True))


def refresh_manifest(path: Path, named: Iterable[str]) -> None:
    """Bring a job's manifest up to date with the files as they are now."""
    found_last_time = Manifest.read(path).found
    Manifest(named=digests(named), found=digests(found_last_time)).write(path)


def search_path(plugin: str) -> list[Path]:
    """Where a plugin's own modules may be: beside it, or at the top of the project."""
    return [Path(plugin).resolve().parent, Path.cwd()]


def plugin_imports(plugin: str) -> set[Path]:
    """The plugin's file, and all that it imports of the user's code and of this package."""
    return imported_files([Path(plugin)], search_path(plugin))


def users_modules(plugin: str) -> list[str]:
    """Those of `plugin_imports` that are the user's own."""
    return [project_name(file) for file in plugin_imports(plugin) if origin_of_file(str(file)) is Origin.USER]


def project_name(file: str | Path) -> str:
    """Relative to the project if it lies there, so that the project can be moved."""
    path = Path(os.path.abspath(file))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def digests(files: Iterable[str]) -> ContentDigests:
    """The digest of each file's present content."""
    return {file: content_digest(file) for file in files}


def content_digest(file: str) -> str | None:
    """A large file is hashed once for as long as its status stays. No copy, move or edit can keep `ctime`."""
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return None
    status = os.stat(file)
    if status.st_size < CACHED_BYTES:
        return _hash(file)
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    settled = time.time() - status.st_ctime > SETTLED_SECONDS
    return remembered(file, stamp, lambda: _hash(file)) if settled else _hash(file)


def remembered(name: str, stamp: str, compute: Callable[[], str]) -> str:
    """A digest that is computed once, and kept in the project under this `name` for as long as its `stamp` stays."""
    cached = DIGEST_CACHE / hashlib.sha256(os.fsencode(name)).hexdigest()[:24]
    saved = cached.read_text(encoding="utf-8") if cached.is_file() else ""
    saved_stamp, _, digest = saved.rpartition(" ")
    if saved_stamp != stamp:
        digest = compute()
        write_text(cached, f"{stamp} {digest}")
    return digest


def _hash(file: str) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
