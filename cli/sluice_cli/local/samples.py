"""Sets up what the sample events need: their buckets, and an API that accepts every call."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

from sluice.aws.calls import CONFIG
from sluice_cli.local.api import Answer, serving
from sluice_cli.local.emulator import START_SECONDS, Emulator, free_port, is_listening, wait_until


def add_buckets(emulator: Emulator, project: Path) -> None:
    s3 = emulator.session.client("s3", config=CONFIG)
    for bucket in ("example-site", "example-inbox"):
        s3.create_bucket(Bucket=bucket)
    with suppress(FileNotFoundError):
        orders = (project / "events/orders.csv").read_bytes()
        s3.put_object(Bucket="example-inbox", Key="orders.csv", Body=orders)


def settings_for(url: str) -> dict[str, str]:
    return {"processor/url": url, "notifier/urls": url.replace("http://", "json://")}


def start_api(emulator: Emulator) -> str:
    """Starts an API that runs as long as the emulator does. Returns its URL."""
    port = free_port()
    emulator.spawn(__name__, str(port))
    wait_until(lambda: is_listening(port), "the local API to start", START_SECONDS)
    return f"http://127.0.0.1:{port}/jobs"


if __name__ == "__main__":
    with serving(lambda _: Answer(), port=int(sys.argv[1])):
        signal.pause()
