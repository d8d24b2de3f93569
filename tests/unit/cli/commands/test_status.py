import json
import time

import boto3
from attrs import evolve

from sluice.processor.limits.turns import QuotaWait
from sluice.processor.uploads.state import Feed
from sluice_cli.commands.status import describe
from sluice_cli.services.stack import Stack
from sluice_cli.services.status import read_parts
from tests.support.moto_stack import variables
from tests.support.processor_rig import ProcessorRig
from tests.support.stored_uploads import orders


def test_the_text_and_the_json_both_say_what_holds_the_processor(aws, sluice):
    aws.configure("processor", paused="true")
    hold = "Paused by hand"
    assert f"  {hold}\n" in sluice("status").stdout
    assert json.loads(sluice("status", "--json").stdout)["processor"]["holds"] == [hold]


def test_an_outage_is_shown_as_an_open_circuit_breaker(stack):
    [part] = [part for part in read_parts(stack) if part.name == "processor"]
    facts, lines = describe(evolve(part, state=evolve(part.state, outage="HTTP 503")))
    assert facts["holds"] == ["Stopped, as every job fails: HTTP 503"]
    assert facts["holds"][0] in lines


def test_a_backlog_of_bundles_is_counted_in_messages_and_timed_with_its_quota(aws, sluice):
    aws.configure("processor", rate="10/s, 2/day", batch_size="100", cost_rate="5/min")
    sluice("send", input="1\n" * 500)
    shown = sluice("status").stdout
    assert "5 messages queued" in shown
    assert "Rate limit: 10/s, 2/day" in shown
    assert "needs at least 2 days at one call for each message" in shown
    assert "Cost limit: 5/min" in shown


def test_a_spent_quota_is_a_hold_and_a_slower_pace_is_shown(stack):
    [part] = [part for part in read_parts(stack) if part.name == "processor"]
    wait = QuotaWait("The quota is spent", time.time() + 3 * 3600)
    facts, lines = describe(evolve(part, state=evolve(part.state, quota_wait=wait, slowed_to=0.5)))
    assert facts["holds"] == ["The quota is spent, so jobs wait for 3 hours"]
    assert facts["slowed_to_calls_a_minute"] == 30
    assert any(line.startswith("Slowed to 30 calls a minute") for line in lines)


def processor_facts(sluice):
    return json.loads(sluice("status", "--json").stdout)["processor"]


def test_a_slow_api_sets_the_time_to_clear(aws, sluice, monkeypatch):
    rig = ProcessorRig(rate="10/s")
    rig.api.answer = lambda call: rig.clock.sleep(3) or 200
    rig.send(0)
    rig.play(60)
    aws.configure("processor", rate="10/s")
    monkeypatch.setattr(Stack, "store", lambda *_: rig.store)
    sluice("send", input="1\n" * 20)
    assert 60 <= processor_facts(sluice)["seconds_to_clear"] < 65
    assert "The backlog needs about 6" in sluice("status").stdout


def test_open_uploads_are_listed_and_their_unqueued_rows_are_timed(aws, sluice, uploads):
    aws.configure("processor", rate="1/s")
    uploads.add("a.csv", orders(100), feed=Feed(queued=10))
    uploads.add("paused.csv", orders(7), state="paused")
    uploads.add("ended.csv", orders(5), state="cancelled")
    sluice("send", input="1\n" * 10)
    facts = processor_facts(sluice)
    assert [each["key"] for each in facts["uploads"]] == ["a.csv", "paused.csv"]
    assert (facts["unqueued_rows"], facts["seconds_to_clear"]) == (97, 100)
    assert "paused.csv (paused): 7 rows: 0 delivered, 7 waiting" in sluice("status").stdout


def test_the_rest_is_shown_if_the_upload_table_is_out_of_reach(sluice):
    boto3.client("dynamodb").delete_table(TableName=variables("processor")["UPLOAD_TABLE_NAME"])
    result = sluice("status")
    assert result.exit_code == 0
    assert "open uploads are not counted" in result.stdout
