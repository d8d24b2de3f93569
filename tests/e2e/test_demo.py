import re
import shlex
import signal
import subprocess
import sys

import pytest

from sluice_cli.local.emulator import is_listening
from tests.support.samples import PROJECT
from tests.support.stacks import read_console, sluice
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def port_in(text):
    return int(re.search(r"127\.0\.0\.1:(\d+)", text)[1])


def test_a_burst_becomes_one_invalidation_whatever_profile_is_set(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "production")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1")
    result = sluice("demo", "--keep")
    assert result.returncode == 0, result.stderr
    try:
        assert "407 uploads became 1 invalidation:\n  /*\n" in result.stdout
        assert "407 uploads became 1 invalidation:\n  /blog/1\n  /blog/1/\n" in result.stdout
        assert "Skipped as identical: 406 uploads." in result.stdout
        assert "997 rows delivered in 12 calls, at most 1 at a time, with 3 dead" in result.stdout
        assert "1,000 rows: 997 delivered, 3 failed" in result.stdout
        assert re.search(r"row 18\).*Quantity", result.stdout)
        assert re.search(r"2 failed \(such as row \d+\).*Unknown product", result.stdout)
        assert "All 7 jobs delivered, after 1 notice" in result.stdout
        assert "The group kept its size until the queue was empty." in result.stdout
        link = re.search(r"Open the console:\n  (\S+)", result.stdout)[1]
        overview = read_console(link, "/")
        for words in ("Nothing is consuming renders", "38 dead letters", "backfill.csv is paused"):
            assert words in overview
        assert "Nothing recorded" not in overview  # Every chart has data.
        assert "/blog/1/index.html" in read_console(link, "/invalidations")
        reach = re.search(r"^  (\. .*)\n.*\n  (.* flush .*)$", result.stdout, re.MULTILINE)
        flush = ["sh", "-c", f"{reach[1]}; {reach[2]}"]
        assert (
            subprocess.check_output(flush, text=True, timeout=PATIENCE) == "Nothing was pending.\n"
        )
        for event in sorted((PROJECT / "events").glob("*-*.json")):
            function = "BucketHook" if "hook" in event.name else event.name.split("-")[0]
            command = f"{reach[1]}; {sys.executable} -m sluice_cli invoke {function} -e {event}"
            invoked = subprocess.run(
                command, shell=True, capture_output=True, text=True, timeout=PATIENCE
            )
            output = invoked.stdout + invoked.stderr
            assert invoked.returncode == 0, output
            assert not re.search("FAILED|ERROR|itemIdentifier", output), output
    finally:
        [marker] = tmp_path.glob("*/running")
        marker.unlink()
    assert shlex.split(result.stdout.splitlines()[-1]) == ["rm", str(marker)]
    eventually(lambda: not is_listening(port_in(result.stdout)), "the emulator to stop")
    eventually(lambda: not is_listening(port_in(link)), "the console to stop")
    eventually(lambda: not list(tmp_path.iterdir()), "its files to go")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_demo_leaves_nothing_behind(stop, tmp_path):
    command = [sys.executable, "-m", "sluice_cli", "demo", "--keep"]
    with subprocess.Popen(
        command,
        cwd=PROJECT,
        stdout=subprocess.PIPE,
        text=True,
        # A shell that runs the tests in the background hands down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        port = port_in(process.stdout.readline())
        assert "sam build" in process.stdout.readline()
        process.send_signal(stop)
        assert process.wait(PATIENCE) == 128 + stop
    assert not is_listening(port)
    assert not list(tmp_path.iterdir())


def test_an_empty_site_is_refused_before_anything_starts(tmp_path):
    result = sluice("demo", "--site", str(tmp_path))
    assert result.returncode == 1
    assert result.stdout == ""
    assert "holds no files" in result.stderr
