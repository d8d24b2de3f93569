import math

from sluice.settings import load
from sluice.watchdog.settings import Settings, Thresholds
from tests.support.fakes import FakeParameters


def test_thresholds_as_people_type_them():
    texts = {
        "dead_after": "a.fifo: 1h\n 5m, test-*=OFF",
        "stuck_after": "arn:aws:sqs:r:1:a.fifo=90",
    }
    settings = load(Settings, FakeParameters(**texts))
    assert settings.for_queue("a.fifo") == Thresholds(3600, 90, 1800)
    assert [settings.for_queue(name).dead for name in ("b", "test-1")] == [300, math.inf]
