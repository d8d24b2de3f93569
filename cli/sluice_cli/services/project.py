"""Finds the SAM project, and writes a copy of it for `sluice init`."""

import shutil
from pathlib import Path

from sluice.ports import SluiceError

CONTENTS = ["template.yaml", "samconfig.toml", "functions", "layers", "events"]


def shipped() -> Path:
    """Sluice's own project: the copy in the wheel, or the checkout of an editable install."""
    packaged = Path(__file__).parents[1] / "sam_project"
    return packaged if packaged.is_dir() else Path(__file__).parents[3]


def find_project(given: Path | None) -> Path:
    """The given folder, or the current one if it is a project, or else Sluice's own."""
    is_here = Path("layers/sluice").is_dir()
    project = given.expanduser() if given else Path() if is_here else shipped()
    if not (project / "template.yaml").is_file():
        raise SluiceError(
            f"There is no template.yaml in {project}. Give a Sluice project as --project."
        )
    return project.resolve()


def write_project(folder: Path) -> None:
    if taken := [name for name in CONTENTS if (folder / name).exists()]:
        raise SluiceError(f"{folder} already has {', '.join(taken)}. Nothing was written.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in CONTENTS:
        if (source := shipped() / name).is_dir():
            shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copyfile(source, folder / name)
    if not (ignored := folder / ".gitignore").exists():
        ignored.write_text(".aws-sam/\n__pycache__/\n/env.json\n")
