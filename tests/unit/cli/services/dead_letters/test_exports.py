import json

from sluice_cli.services.dead_letters.exports import export_lines
from sluice_cli.services.progress import Advanced, Note


def test_a_letter_that_is_missing_from_the_archive_is_reported_and_left_out(rig, service):
    rig.archive.objects.popitem()
    events = []
    [line] = export_lines(service, rig.groups[0].id, events.append)
    assert json.loads(line)["body"] in ("a", "b")
    assert [type(event) for event in events] == [Advanced, Note, Advanced]
