"""`sluice dlq mute`, and `status`, with the inspector's real handler on moto."""

import json

import boto3
import pytest

from sluice_cli.services.dead_letters.mute import with_mute
from sluice_cli.services.doctor.channels import check_routes
from sluice_cli.services.stack import Stack
from tests.support.moto_stack import variables
from tests.support.samples import destination_letter


@pytest.fixture
def group(aws, sluice):
    aws.send("dlq", "first", destination_letter("Out of stock"))
    aws.invoke("inspector")
    return json.loads(sluice("dlq", "list", "--json").stdout)[0]["id"]


def rules():
    found = boto3.client("ssm").get_parameters(Names=["/sluice/test/inspector/rules"])
    return "".join(each["Value"] for each in found["Parameters"])


def test_a_mute_silences_reminders_until_it_ends(aws, sluice, group):
    assert sluice("dlq", "mute", group[:5], "--for", "3d").exit_code == 0
    assert "It is muted until" in sluice("dlq", "list").stdout
    for notices in (1, 2):
        aws.sleep(2 * 86400)
        aws.invoke("inspector")
        assert len(aws.notices) == notices


@pytest.mark.parametrize("own", ["", "keep source=a  # Ours\nmute source=b until=2020-01-01"])
def test_ending_a_mute_leaves_the_users_own_rules(aws, sluice, group, own):
    aws.configure("inspector", **({"rules": own} if own else {}))
    for _ in range(2):
        sluice("dlq", "mute", group)
    assert rules().count(group) == 1
    assert sluice("dlq", "mute", group, "--off").exit_code == 0
    assert rules() == own


def test_mutes_that_have_ended_are_dropped():
    assert with_mute(with_mute("", "a" * 10, 100, 0), "b" * 10, 300, 200).count("mute") == 1


def test_an_older_inspector_is_not_given_a_rule_that_would_stop_it(sluice, group, monkeypatch):
    older = {name: text for name, text in variables("inspector").items() if "LOG" not in name}
    monkeypatch.setattr(Stack, "variables_of", lambda *_: older)
    assert "too old" in str(sluice("dlq", "mute", group).exception)
    assert "too old" in str(sluice("config", "set", "rules", "route channel=a").exception)
    assert rules() == ""
    assert group in sluice("dlq", "search", "stock").stdout


def test_status_counts_the_letters_of_sampled_queues(aws, sluice, group):
    for number in range(3):
        aws.send("sampled", str(number), "{}")
    aws.invoke("inspector")
    assert "4 dead letters: 1 collected, and 3 in 1 sampled queue" in sluice("status").stdout
    assert json.loads(sluice("status", "--json").stdout)["inspector"]["letters"] == 4


def test_doctor_finds_a_route_to_no_channel(aws, stack):
    aws.configure("inspector", rules="route source=a channel=shop; route channel=typo")
    aws.configure("notifier", channels="shop=json://localhost")
    [finding] = check_routes(stack)
    assert "typo" in finding.problem


def test_status_says_that_nothing_has_been_counted_before_the_first_round(aws, sluice):
    assert "has not run yet" in sluice("status").stdout
    aws.invoke("inspector")
    assert "The inspector has not run yet" not in sluice("status").stdout
