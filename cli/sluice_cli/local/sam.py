"""Runs the real `sam build` and `sam deploy` against the emulator. The project is not changed."""

import json
import os
import time
from pathlib import Path

from sluice_cli.local.emulator import Emulator
from sluice_cli.services.stack import Stack, describe


def build(emulator: Emulator, template: Path, folder: Path | None = None) -> Path:
    """Returns the built template."""
    built = folder or emulator.folder / "build"
    run(emulator, "build", "--template", str(template), "--build-dir", str(built))
    return built / "template.yaml"


def deploy(emulator: Emulator, built: Path, name: str, *options: str) -> Stack:
    required = ["--stack-name", name, "--capabilities", "CAPABILITY_IAM", "--resolve-s3"]
    run(emulator, "deploy", "--template", str(built), *required, *options)
    return describe(name, emulator.session)


def run(emulator: Emulator, command: str, *options: str) -> None:
    # The project's samconfig.toml is not used, as it may name a real AWS profile.
    config = emulator.folder / "samconfig.toml"
    config.write_text("version = 0.1\n")
    # Otherwise SAM CLI asks the internet for a newer version of itself.
    (emulator.folder / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    own = {"__SAM_CLI_APP_DIR": str(emulator.folder), "SAM_CLI_POLL_DELAY": "0.5"}
    emulator.run(
        "samcli", command, "--config-file", str(config), *options, environment=os.environ | own
    )
