import pytest


@pytest.fixture(autouse=True)
def prints_nothing(capfd):
    """Fails any test in this folder whose service writes to standard output or standard error."""
    yield
    printed = capfd.readouterr()
    assert printed.out == ""
    assert printed.err == ""
