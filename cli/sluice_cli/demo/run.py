"""Starts the emulator, deploys the stack, and plays each scene."""

import shlex
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from sluice.aws.calls import CONFIG, calling
from sluice_cli.demo import api_scene, dlq_scene, fleet_scene, leftovers, site_scene
from sluice_cli.demo.vendor import Vendor
from sluice_cli.local import metrics, samples
from sluice_cli.local.api import Answer, serving
from sluice_cli.local.deploy import STACK, deploy_stack, put_settings
from sluice_cli.local.emulator import Emulator
from sluice_cli.local.sandbox import sealed_settings
from sluice_cli.services.stack import Stack
from sluice_cli.terminal import exit_on_signals, out, say, showing_progress, step

UNSET_AWS_VARIABLES = "unset AWS_PROFILE $(env | grep -o '^AWS_[A-Z0-9_]*')"


def run(project: Path, site_folder: Path | None, *, keep: bool) -> None:
    files = site_scene.site_files(site_folder.expanduser()) if site_folder else None
    exit_on_signals()

    vendor = Vendor()
    with (
        Emulator() as emulator,
        serving(vendor.answer) as api,
        serving(lambda _: Answer()) as chat,
        calling("finish the demo"),
    ):
        say(
            f"An emulator at {emulator.endpoint} stands in for AWS, with IAM enforced. "
            "No AWS account is used."
        )
        settings = site_scene.SETTINGS | api_scene.settings(api) | dlq_scene.settings(chat)
        with showing_progress(to=out) as on_progress:
            stack = deploy_stack(emulator, project, settings, on_progress)
        if keep:
            metrics.start(emulator, stack)
        site_scene.play(emulator, stack, files)
        api_scene.play(stack, api, vendor, chat)
        dlq_scene.play(stack, vendor, chat)
        prepared_at = leftovers.prepare(stack)
        fleet_scene.play(stack, chat)
        if keep:
            say()
            with step("Leaving uploads, dead letters and a backlog for the console"):
                leftovers.leave(stack, prepared_at)
            samples.add_buckets(emulator, project)
            # The kept stack sends any job as it is, and not only the demo's orders.
            _remove_settings(stack, api_scene.MAPPING)
            put_settings(emulator, samples.settings_for(samples.start_api(emulator)))
            _explain_kept(emulator, stack)
            emulator.keep_running()


def _remove_settings(stack: Stack, names: Iterable[str]) -> None:
    ssm = stack.session.client("ssm", config=CONFIG)
    ssm.delete_parameters(Names=[f"/sluice/{STACK}/{name}" for name in names])


def _explain_kept(emulator: Emulator, stack: Stack) -> None:
    shell, variables = emulator.folder / "env.sh", emulator.folder / "env.json"
    exports = [
        f"export {k}={shlex.quote(v)}" for k, v in sealed_settings(emulator.endpoint).items()
    ]
    shell.write_text("\n".join([UNSET_AWS_VARIABLES, *exports, ""]))
    variables.write_text(stack.env_vars_file(emulator.endpoint))
    console = emulator.spawn("sluice_cli", "ui", "--stack", STACK, "--no-browser")
    link = emulator.wait_for_output(console, "sluice_cli", r"http://\S+(?=\n)")
    say()
    say("Open the console:", "bold")
    say(f"  {link}")
    say(f"The stack {STACK} is still up at {emulator.endpoint}. To reach it:", "bold")
    say(f"  . {shlex.quote(str(shell))}")
    say(f"  aws s3 sync YOUR_SITE s3://{stack.output('SiteBucketName')}")
    say(f"  {shlex.quote(sysconfig.get_path('scripts'))}/sluice flush --stack {STACK}")
    say(f"The functions' variables, for --env-vars, are in {variables}")
    say("Jobs and notices now go to a local API that accepts everything. See `sluice config list`.")
    say("To stop it and delete its files:", "bold")
    say(f"  rm {shlex.quote(str(emulator.marker))}")
