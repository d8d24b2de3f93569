import json

from attrs import evolve

from sluice_cli.commands.status import describe
from sluice_cli.services.status import read_parts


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
