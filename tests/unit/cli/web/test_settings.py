import boto3
import pytest

from tests.support.console import words


def stored(name):
    reply = boto3.client("ssm").get_parameters(Names=[f"/sluice/test/{name}"], WithDecryption=True)
    return next(((each["Type"], each["Value"]) for each in reply["Parameters"]), None)


def save(web, name, **fields):
    return web.post(f"/settings/edit?name={name}", back="/settings", **fields)


def test_a_setting_has_its_description_value_and_source(web):
    shown = words(web.get("/settings", part="processor"))
    assert (
        "rate The most calls to the API, such as 60/min or 100/10s, 250000/day 100/s SSM" in shown
    )
    assert "timeout The longest that one call may take 30s Default" in shown
    assert "timeout" not in words(web.get("/settings", part="processor", set="on"))


def test_a_bad_value_is_explained_and_kept_in_the_form_but_not_stored(web):
    answer = save(web, "processor/rate", value="very fast")
    assert answer.status_code == 422
    assert "It must be a number of calls per period" in words(answer)
    assert "very fast</textarea>" in answer.text
    assert stored("processor/rate") == ("String", "100/s")


def test_a_value_is_saved_with_its_warnings_and_can_be_removed(web):
    assert "has no effect without cost_rate" in words(save(web, "cost", value="1 +\r\n2\r\n"))
    assert stored("processor/cost") == ("String", "1 +\n2")
    save(web, "cost", unset="1")
    assert stored("processor/cost") is None


@pytest.mark.parametrize(
    ("name", "value", "fields"),
    [
        ("processor/auth", "bearer hunter2", {}),
        ("processor/custom/api_key", "hunter2", {}),
        ("processor/body", '{"key": "hunter2"}', {"secret": "on"}),
    ],
)
def test_a_secret_can_be_set_and_is_never_shown(web, name, value, fields):
    pages = [save(web, name, value=f"{value} {{{{x}}}}", **fields)]
    pages.append(save(web, name, value=value, **fields))
    assert [each.status_code for each in pages] == [422, 200]
    assert stored(name) == ("SecureString", value)
    pages += map(web.get, ["/", "/settings/doctor", "/activity", f"/settings/edit?name={name}"])
    assert not any("hunter2" in each.text for each in pages)
    assert "No setting matches" in words(web.get("/settings", q="hunter2"))


def test_a_hidden_list_can_be_added_to_and_replacing_it_says_what_was_dropped(web):
    for host in ("one", "two"):
        save(web, "notifier/urls", value=f"json://{host}", add="on")
    assert stored("notifier/urls")[1] == "json://one\njson://two"
    assert "dropped 2 of the list's entries" in words(save(web, "urls", value="json://three"))


def test_a_refused_form_keeps_its_choices(web):
    refused = save(web, "rate", value="hunter2", secret="on")
    assert 'name="secret" checked' in refused.text
    assert "100/s" in words(refused)
    save(web, "urls", value="json://leaked")
    assert 'name="add">' in save(web, "urls", value="not a URL").text


def test_replacing_hidden_headers_comes_with_a_warning(web):
    save(web, "headers", value="X-Api-Key: hunter2")
    assert "replaces the whole stored value" in words(web.get("/settings/edit?name=headers"))


def test_the_doctor_gives_each_finding_with_its_fix(aws, web, monkeypatch):
    for check in ("triggers.check", "concurrency.reservation"):  # moto's Lambda needs Docker.
        monkeypatch.setattr(f"sluice_cli.services.doctor.{check}", lambda _: [])
    aws.configure("processor", paused="true")
    shown = words(web.get("/settings/doctor"))
    assert "The processor is paused. Fix: sluice config unset processor/paused" in shown
