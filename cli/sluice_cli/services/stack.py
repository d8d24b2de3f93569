"""Finds the deployed stack that a command is about, as `sam` would."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import boto3
from attrs import frozen

from sluice.aws.arn_lists import expand_lists
from sluice.aws.calls import CONFIG, calling
from sluice.ports import CallFailed, SluiceError
from sluice_cli.commands.terminal import err, say

SAMCONFIG = Path("samconfig.toml")
FUNCTIONS = ["Invalidator", "Processor", "Inspector", "Notifier", "Watchdog", "Scaler"]


class NoStack(SluiceError):
    pass


@frozen
class Stack:
    name: str
    arn: str
    outputs: dict[str, str]
    session: boto3.Session
    parameters: dict[str, str]
    status: str = ""

    @property
    def region(self) -> str:
        return self.arn.split(":")[3]

    def output(self, name: str) -> str:
        if name not in self.outputs:
            raise SluiceError(
                f"The stack {self.name} has no output {name}. Either it is not Sluice, or that "
                "part is switched off."
            )
        return self.outputs[name]

    def functions(self) -> list[str]:
        """Those of the parts that are on."""
        self.output("SettingsPrefix")  # Refuses a stack that is not Sluice.
        return [each for each in FUNCTIONS if f"{each}Name" in self.outputs]

    def variables(self) -> dict[str, dict[str, str]]:
        return {each: self.variables_of(each) for each in self.functions()}

    def env_vars_file(self, local_endpoint: str | None) -> str:
        """For `sam local invoke --env-vars`, which gives `Parameters` to every function."""
        sections = self.variables()
        if local_endpoint:  # A container has a loopback of its own.
            port = urlsplit(local_endpoint).port
            sections["Parameters"] = {"AWS_ENDPOINT_URL": f"http://host.docker.internal:{port}"}
        return json.dumps(sections, indent=2)

    def variables_of(self, function: str) -> dict[str, str]:
        name, client = self.output(f"{function}Name"), self.session.client("lambda", config=CONFIG)
        with calling(f"read the variables of {name}"):
            found = client.get_function_configuration(FunctionName=name)["Environment"]["Variables"]
        # The stack's parameters hold the same lists as SSM, and need no further permission.
        return found | expand_lists(found, lambda path: self.parameters.get(Path(path).name, ""))

    def run_round(self, function: str) -> Any:
        """What its schedule does each minute. Returns its report."""
        name, client = self.output(f"{function}Name"), self.session.client("lambda", config=CONFIG)
        with calling(f"invoke {name}"):
            reply = client.invoke(FunctionName=name, Payload=b"{}")
            report = json.load(reply["Payload"])
        if reply.get("FunctionError"):
            raise SluiceError(f"{name} failed: {report}")
        return report

    def announce(self) -> None:
        region, account = self.arn.split(":")[3:5]
        say(f"Stack {self.name} in account {account}, {region}", "dim", to=err)


def find_stack(name: str | None, config_env: str, profile: str | None, region: str | None) -> Stack:
    if not (name := name or _saved_options(config_env).get("stack_name")):
        raise NoStack(f"No {SAMCONFIG} here names a stack for {config_env!r}. Give --stack.")
    session = find_session(config_env, profile, region)
    try:
        return describe(name, session)
    except CallFailed as error:
        if error.code != "ValidationError":
            raise
        raise NoStack(f"{error}. Name another with --stack or --config-env.") from error


def find_session(config_env: str, profile: str | None, region: str | None) -> boto3.Session:
    saved = _saved_options(config_env)
    with calling("find your AWS profile"):
        return boto3.Session(
            profile_name=profile or saved.get("profile"), region_name=region or saved.get("region")
        )


def describe(name: str, session: boto3.Session) -> Stack:
    with calling(f"find the stack {name} in {session.region_name or 'any region (give --region)'}"):
        client = session.client("cloudformation", config=CONFIG)
        [found] = client.describe_stacks(StackName=name)["Stacks"]
    outputs = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", [])}
    parameters = {p["ParameterKey"]: p["ParameterValue"] for p in found.get("Parameters", [])}
    return Stack(name, found["StackId"], outputs, session, parameters, found["StackStatus"])


def planned_parameters(config_env: str) -> dict[str, str]:
    """SAM saves them as a list, or as one text with quoted values."""
    saved = _saved_options(config_env).get("parameter_overrides", "")
    text = " ".join(map(str, saved)) if isinstance(saved, list) else str(saved)
    return dict(re.findall(r"(\w+)=[\"']?([^\s\"']*)", text))


def _saved_options(config_env: str) -> dict[str, Any]:
    text = SAMCONFIG.read_bytes() if SAMCONFIG.exists() else b""
    try:
        environments = tomllib.loads(text.decode("utf-8-sig"))
    except ValueError as error:
        raise SluiceError(f"{SAMCONFIG} is not valid TOML in UTF-8: {error}") from error
    # A mistyped environment must not fall back to the default account.
    if config_env != "default" and config_env not in environments:
        raise SluiceError(f"No {SAMCONFIG} here has the environment {config_env!r}.")
    try:
        sections = [environments.get(config_env, {}).get(each, {}) for each in ("global", "deploy")]
        return {k: v for section in sections for k, v in section.get("parameters", {}).items()}
    except AttributeError:
        raise SluiceError(
            f"{SAMCONFIG} needs tables like [{config_env}.deploy.parameters]."
        ) from None
