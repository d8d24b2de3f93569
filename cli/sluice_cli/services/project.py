"""The SAM project: where it is, and `sluice init`, which writes a copy."""

import shutil
from pathlib import Path

from sluice.ports import SluiceError
from sluice_cli.commands.terminal import say

CONTENTS = ["template.yaml", "samconfig.toml", "functions", "layers", "events"]


def shipped() -> Path:
    """A wheel carries it. An editable install runs from the checkout that holds it."""
    packaged = Path(__file__).parents[1] / "sam_project"
    return packaged if packaged.is_dir() else Path(__file__).parents[3]


def find(given: Path | None) -> Path:
    is_here = Path("layers/sluice").is_dir()
    project = given.expanduser() if given else Path() if is_here else shipped()
    if not (project / "template.yaml").is_file():
        raise SluiceError(f"There is no template.yaml in {project}. Give Sluice's as --project.")
    return project.resolve()


def init(folder: Path) -> None:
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
    say(f"Wrote a SAM project to {folder}. From there, run:")
    say("  sluice doctor", "bold")
    say("  sam build && sam deploy", "bold")
