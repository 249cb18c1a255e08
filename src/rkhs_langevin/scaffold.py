"""The workflow's own files: where they are, and copying them into a new project."""

import shutil
from pathlib import Path

from rkhs_langevin.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; an editable install finds them at the top of the checkout.
ROOT = _PACKAGE / "project" if (_PACKAGE / "project").is_dir() else _PACKAGE.parents[1]


def rules_file() -> str:
    """Projects include the rules from here, so upgrading the library upgrades them."""
    return str(ROOT / "workflow" / "rules" / "stages.smk")


def create_project(folder: Path) -> None:
    sources = [
        ROOT / "Snakefile",
        *(path for name in ("config", "examples", "profiles") for path in (ROOT / name).rglob("*.*")),
    ]
    copies = {source: folder / source.relative_to(ROOT) for source in sources if "__pycache__" not in source.parts}
    if existing := [copy for copy in copies.values() if copy.exists()]:
        raise InputError(f"{existing[0]} already exists, so nothing was written")
    (folder / "data" / "raw").mkdir(parents=True, exist_ok=True)
    for source, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
