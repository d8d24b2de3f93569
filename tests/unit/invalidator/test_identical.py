import pytest

from tests.support.rig import Rig


@pytest.mark.parametrize(
    ("contents", "is_sent"),
    [(["A"], False), (["A", "A"], False), (["B"], True), (["B", "A"], True), ([None, "A"], True)],
)
def test_skip_identical_after_content_a(contents, is_sent):
    rig = Rig(skip_identical="true")
    rig.upload("page", content="A")
    rig.wake()
    for content in contents:
        rig.queue.send(rig.write("page", content), {})
    rig.wake()
    assert rig.sent[1:] == [["/page"]] * is_sent
    assert rig.queue.messages == {}


def test_identical_uploads_count_unless_they_are_to_be_skipped():
    rig = Rig()
    for _ in range(2):
        rig.upload("page", content="A")
        rig.wake()
    assert len(rig.sent) == 2


def test_an_upload_that_was_ignored_is_not_taken_for_invalidated():
    rig = Rig(skip_identical="true")
    for ignore, content in [("none", "A"), ("*.xml", "B"), ("none", "B")]:
        rig.parameters.texts["ignore"] = ignore
        rig.upload("feed.xml", content=content)
        rig.wake()
    assert rig.sent == [["/feed.xml"], ["/feed.xml"]]


def test_an_unreadable_message_may_have_been_a_change_of_any_key():
    rig = Rig(skip_identical="true")
    for _ in range(2):
        rig.upload("a", content="A")
        rig.wake()
        rig.queue.send("garbled", {})
        rig.wake()
    assert rig.sent == [["/a"], ["/a"]]
