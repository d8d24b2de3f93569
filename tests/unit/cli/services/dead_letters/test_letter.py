import pytest

from sluice.ports import SluiceError
from sluice.processor.files.repairs import BAD_ROW
from sluice.worker.requeue import ORIGINAL
from sluice_cli.services.dead_letters import letter
from tests.support.inspector_rig import InspectorRig
from tests.support.samples import texts
from tests.support.stacks import dead_letter_service


def collected(body, attributes=None):
    rig = InspectorRig()
    rig.redrive(body, attributes)
    rig.round()
    service = dead_letter_service(rig.ports())
    return letter.find(service, next(service.index.entries(service.groups())).key)


def test_only_the_senders_attributes_are_shown():
    found = collected("{}", texts(tenant="acme", **dict.fromkeys([BAD_ROW, ORIGINAL], "{}")))
    assert letter.attributes_of(found, reveal=True) == '{"tenant": "acme"}'


@pytest.mark.parametrize(
    ("original", "typed", "sent"),
    [
        ("a\nb\r\nc\rd", "a\r\nb\r\nc\r\nd", "a\nb\r\nc\rd"),
        ("a\nb", "a\r\nc", "a\nc"),
        ("a\r\nb", "a\r\nc", "a\r\nc"),
        ("{broken", '{"mended": 1}', '{"mended": 1}'),
    ],
)
def test_an_edit_keeps_the_line_breaks_of_the_original(original, typed, sent):
    assert letter.edit_of(collected(original), typed).body == sent


@pytest.mark.parametrize(
    ("typed", "reason"),
    [(" ", "empty"), ("[" * 10**5, "no longer is"), (f'"{"x" * 2**20}"', "SQS refuses")],
    ids=["empty", "deep", "large"],
)
def test_a_body_that_cannot_be_meant_is_refused(typed, reason):
    with pytest.raises(SluiceError, match=reason):
        letter.edit_of(collected("{}"), typed)
