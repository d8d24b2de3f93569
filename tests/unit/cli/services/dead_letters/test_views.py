from sluice_cli.services.dead_letters.views import list_groups, show_group


def test_a_group_is_shown_with_its_first_letters(rig, service):
    view = show_group(service, rig.groups[0].id[:4])
    assert [letter.body for letter in view.first_letters] == ["a", "b"]
    assert view.action


def test_a_bad_setting_is_reported_and_the_groups_are_still_listed(rig, service):
    rig.parameters.texts["max_retries"] = "many"
    events = []
    assert list_groups(service, events.append).letters == 2
    [note] = events
    assert "max_retries" in note.text
