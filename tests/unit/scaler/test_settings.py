import pytest

from sluice.scaler.settings import STEPS


@pytest.mark.parametrize("text", ["0:1,10000:4", "10k = 4\r\n0 : 1\n", "0:1; 10_000:4,"])
def test_steps_as_people_type_them(text):
    assert STEPS.read(text) == ((0, 1), (10_000, 4))


@pytest.mark.parametrize("text", ["", "0:1, 10,000:4", "0:1,000:4", "0:4, 10:1", "5:1, 5:2", "4"])
def test_unclear_steps_are_refused(text):
    with pytest.raises(ValueError):  # noqa: PT011
        STEPS.read(text)
