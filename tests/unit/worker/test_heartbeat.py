from sluice.worker import heartbeat


def test_visibility_is_extended_up_to_twelve_hours_and_no_further():
    hours = [heartbeat.allowed_timeout(0, each * 3600, 7200) for each in (0, 11, 12)]
    assert hours == [7200, 3590, 0]
