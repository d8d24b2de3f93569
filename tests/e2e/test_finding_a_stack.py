import json

import pytest

from sluice.ports import SluiceError
from sluice_cli.services.stack import StackOptions

SAMCONFIG = """\ufeffversion = 0.1
[default.global.parameters]
stack_name = "everyday"
[live.global.parameters]
stack_name = "overridden"
[live.deploy.parameters]
stack_name = "live"
region = "eu-west-2"
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "samconfig.toml").write_text(SAMCONFIG, encoding="utf-8", newline="\r\n")


@pytest.fixture(scope="module", autouse=True)
def stacks(emulator):
    template = json.dumps({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}})
    for name, region in [("everyday", "us-east-1"), ("live", "eu-west-2"), ("other", "eu-west-2")]:
        emulator.session.client("cloudformation", region).create_stack(
            StackName=name, TemplateBody=template
        )


@pytest.mark.parametrize(
    ("name", "config_env", "expected"),
    [(None, "default", "/everyday/"), (None, "live", "/live/"), ("other", "live", "/other/")],
)
def test_the_stack_is_found_as_sam_would_find_it(name, config_env, expected):
    assert expected in StackOptions(name, config_env).find_stack().arn


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((None, "lvie", None, None), "has the environment 'lvie'"),
        (("absent", "default", None, None), "find the stack absent in us-east-1"),
        ((None, "default", "nobody", None), "profile .nobody. could not be found"),
    ],
)
def test_what_is_not_found_is_named(arguments, cause):
    with pytest.raises(SluiceError, match=cause):
        StackOptions(*arguments).find_stack()


def test_a_stack_without_the_part():
    with pytest.raises(SluiceError, match="no output InvalidatorName"):
        StackOptions().find_stack().output("InvalidatorName")
