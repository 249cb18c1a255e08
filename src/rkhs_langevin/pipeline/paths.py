"""Where a project's files are, relative to its folder."""

from collections.abc import Iterable
from pathlib import Path

RAW_DATA = Path("data/raw")


def table_path(file: str) -> Path:
    """The table that a config names, with or without data/raw/ in front."""
    return Path(file) if Path(file).is_relative_to(RAW_DATA) else RAW_DATA / file


def plugin_file(name: str | None) -> str | None:
    """The file of a `file.py:name` reference; None for any other name."""
    path, _, _ = (name or "").rpartition(":")
    return path if path.endswith(".py") else None


def plugin_files(names: Iterable[str | None]) -> list[str]:
    """The distinct files of those names that are `file.py:name` references."""
    files = (plugin_file(name) for name in names)
    return sorted({file for file in files if file})


def output_path(job_name: str) -> str:
    """The result of any job but a page."""
    return f"data/derived/{job_name}.nc"


def manifest_path(job_name: str) -> Path:
    """The record of the user's files that a job depends on."""
    output = Path(output_path(job_name))
    return output.parent / "sources" / f"{output.stem}.json"
