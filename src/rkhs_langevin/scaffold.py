"""The workflow's own files: where they are, and copying them into a new project."""

import shutil
from pathlib import Path

from rkhs_langevin.errors import InputError

# A wheel carries them inside the package; an editable install finds them at the top of the checkout.
_IN_WHEEL = Path(__file__).parent / "project"
PROJECT_TEMPLATE = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2]
COPIED_FOLDERS = ("config", "examples", "profiles")


def rules_file() -> str:
    """Projects include the rules from here, so upgrading the library upgrades them."""
    return str(PROJECT_TEMPLATE / "workflow" / "rules" / "stages.smk")


def create_project(folder: Path) -> None:
    """Write a project that is ready to run; or nothing, if that would replace a file."""
    files = _template_files()
    for file in files:
        if (folder / file).exists():
            raise InputError(f"{folder / file} already exists, so nothing was written")
    (folder / "data" / "raw").mkdir(parents=True, exist_ok=True)
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(PROJECT_TEMPLATE / file, folder / file)


def _template_files() -> list[Path]:
    """Relative to the project."""
    files = [Path("Snakefile")]
    for name in COPIED_FOLDERS:
        files += [path.relative_to(PROJECT_TEMPLATE) for path in (PROJECT_TEMPLATE / name).rglob("*.*")]
    return [file for file in files if "__pycache__" not in file.parts]
