"""Times a drain of a queue against a slow server, each in a process of its own."""

import asyncio
import json
import logging
import multiprocessing
import os
import socket
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Event
from typing import NamedTuple

from bench.memory import peak_megabytes
from bench.slow_sqs import SlowSqs
from bench.table import print_table
from sluice_cli.local.sandbox import sealed
from tests.support.samples import PROJECT

DELAY = 0.020

Server = Callable[[int, float], SlowSqs]


class Result(NamedTuple):
    events: int
    seconds: float
    megabytes: float


def timed(drain: Callable[[int], float], function: str, events: int, port: int) -> Result:
    environment = sealed(os.environ, f"http://127.0.0.1:{port}")
    os.environ.clear()
    os.environ.update(environment)
    logging.disable()
    os.environ.update(json.loads((PROJECT / "events/env.json").read_bytes())[function])
    seconds = drain(events)
    return Result(events, seconds, peak_megabytes())


def serve(kind: Server, events: int, listener: socket.socket, ready: Event) -> None:
    try:
        server = kind(events, DELAY)  # One that first collects its letters can take minutes.
    finally:
        ready.set()
    asyncio.run(server.serve(listener))


def measure(drain: Callable[[int], float], kind: Server, function: str, events: int) -> Result:
    """The server and the drain each get a new process."""
    context = multiprocessing.get_context("spawn")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ready = context.Event()
        server = context.Process(target=serve, args=(kind, events, listener, ready), daemon=True)
        server.start()
        ready.wait()
        with ProcessPoolExecutor(1, context) as pool:
            result = pool.submit(timed, drain, function, events, listener.getsockname()[1]).result()
        server.kill()
    return result


def print_results(noun: str, results: list[tuple[str, Result]]) -> None:
    """The first is the baseline."""
    base = results[0][1]
    rows = [
        [
            name,
            f"{each.events:,}",
            f"{each.seconds:.1f} s",
            f"{each.events / each.seconds:,.0f}",
            f"{each.events / each.seconds * base.seconds / base.events:.1f}",
            f"{each.megabytes:.0f} MB",
        ]
        for name, each in results
    ]
    header = ["", noun, "Time", f"{noun} a second", "Ratio", "Peak memory"]
    print_table(f"With {DELAY * 1000:.0f} ms added to each call", header, rows)
