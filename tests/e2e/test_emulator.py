"""The emulator stops what it started, and signals nothing else. The signal guard watches."""

import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from sluice.ports import SluiceError
from sluice_cli.local.emulator import Emulator, is_listening
from tests.support.waiting import eventually

OWNER = """
import sys
from sluice_cli.local.emulator import Emulator

with Emulator() as emulator:
    print(emulator.endpoint, flush=True)
    if sys.stdin.read() == "keep":
        emulator.keep_running()
"""


@contextmanager
def owner_and_port():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER], **pipes) as owner:
        yield owner, urlsplit(owner.stdout.readline().strip()).port


def test_one_that_fails_to_start_signals_no_id_that_it_has_given_up(monkeypatch):
    monkeypatch.setattr("sluice_cli.local.emulator.free_port", lambda: "none")
    monkeypatch.setattr("sluice_cli.local.emulator.is_listening", lambda port: False)
    emulator = Emulator()
    with pytest.raises(SluiceError, match="ministack failed"), emulator:
        pass
    assert not emulator.folder.exists()


def test_nothing_can_be_started_outside_its_group():
    emulator = Emulator()
    with pytest.raises(SluiceError, match="not running"):
        emulator.spawn("this")
    with emulator:
        started = emulator.spawn("sluice_cli.local.samples", "0")
    assert started.returncode < 0
    with pytest.raises(SluiceError, match="not running"):
        emulator.spawn("this")


def test_it_stops_when_its_owner_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with owner_and_port() as (owner, port):
        assert is_listening(port)
        owner.kill()
    eventually(lambda: not is_listening(port), "the emulator to stop")
    eventually(lambda: not list(tmp_path.iterdir()), "its files to go")


def test_a_kept_one_runs_until_its_marker_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with owner_and_port() as (owner, port):
        owner.stdin.write("keep")
    [marker] = tmp_path.glob("*/running")
    was_up = is_listening(port)
    marker.unlink()
    assert owner.returncode == 0
    assert was_up
    eventually(lambda: not is_listening(port), "the emulator to stop")
    eventually(lambda: not list(tmp_path.iterdir()), "its files to go")
