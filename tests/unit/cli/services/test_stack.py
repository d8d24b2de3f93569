"""tests/e2e/test_finding_a_stack.py finds deployed stacks."""

import pytest

from sluice_cli.services.stack import StackOptions


@pytest.mark.parametrize("saved", ['["A=1", "B=false"]', r'"A=\"1\" B=\"false\""'])
def test_parameters_as_sam_saves_them(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = f"[default.deploy.parameters]\r\nparameter_overrides = {saved}\r\n"
    (tmp_path / "samconfig.toml").write_text(text, "utf-8-sig")
    assert StackOptions().planned_parameters() == {"A": "1", "B": "false"}


def test_a_queues_region_is_used_unless_one_is_given():
    arn = "arn:aws:sqs:eu-west-2:123456789012:orders"
    assert StackOptions().for_queue(arn).region == "eu-west-2"
    assert StackOptions(region="us-west-1").for_queue(arn).region == "us-west-1"
