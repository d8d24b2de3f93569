"""Just enough of SQS, on loopback, to hold a flood of S3 events and to answer each call late.

Emulators slow down as a queue grows, so they would be what is measured.
"""

import asyncio
import json
import re
import socket
import time
from collections import deque
from typing import Any

from tests.support.fakes import MAX_IN_FLIGHT
from tests.support.samples import PROJECT

EVENT = json.dumps(json.loads((PROJECT / "events/queue/s3-created.json").read_bytes()))
RECEIPT_LENGTH = 412


def key_of(number: int) -> str:
    return f"catalogue/{number % 200:03}/product-{number:06}/index.html"


class SlowSqs:
    escapes = True
    """Whether its JSON spells what is not ASCII with escapes."""

    def __init__(self, events: int, delay: float) -> None:
        self._visible, self._in_flight, self._delay = deque(range(events)), set[int](), delay
        self._sent_at = str(int((time.time() - 60) * 1000))

    async def serve(self, listener: socket.socket) -> None:
        await (await asyncio.start_server(self._talk, sock=listener)).serve_forever()

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while first_line := await reader.readline():
            head = (first_line + await reader.readuntil(b"\r\n\r\n")).decode()
            if "100-continue" in head:
                writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            if head.startswith("HEAD "):
                await asyncio.sleep(self._delay)
                writer.write(b"HTTP/1.1 200 OK\r\n%b\r\n" % self._object_headers())
                continue
            if head.startswith("GET "):
                await asyncio.sleep(self._delay)
                body = self._object(head.split()[1])
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
                continue
            [length], actions = (
                re.findall(r"-Length: (\d+)", head),
                re.findall(r"Target: \w+\.(\w+)", head),
            )
            data = await reader.readexactly(int(length))
            request = json.loads(data) if actions else {}
            reply = self._answer(actions[0], request) if actions else {}  # S3 names no action.
            long_poll = 0 if reply else request.get("WaitTimeSeconds", 0)
            await asyncio.sleep(self._delay + long_poll)
            body = json.dumps(reply, ensure_ascii=self.escapes).encode() if actions else b""
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    def _object(self, path: str) -> bytes:
        raise NotImplementedError

    def _object_headers(self) -> bytes:
        raise NotImplementedError

    def _answer(self, action: str, request: dict[str, Any]) -> dict[str, Any]:
        if action == "GetQueueAttributes":
            counts = {"": len(self._visible), "NotVisible": len(self._in_flight), "Delayed": 0}
            return {
                "Attributes": {f"ApproximateNumberOfMessages{k}": str(n) for k, n in counts.items()}
            }
        if action == "ReceiveMessage":
            room = min(10, len(self._visible), MAX_IN_FLIGHT - len(self._in_flight))
            numbers = [self._visible.popleft() for _ in range(room)]
            self._in_flight.update(numbers)
            return {"Messages": [self._message(each) for each in numbers]} if numbers else {}
        if action not in ("DeleteMessageBatch", "ChangeMessageVisibilityBatch"):
            raise NotImplementedError(action)
        numbers = [int(entry["ReceiptHandle"]) for entry in request["Entries"]]
        self._in_flight.difference_update(numbers)
        if action == "ChangeMessageVisibilityBatch":  # It is only ever a release.
            self._visible.extend(numbers)
        return {"Successful": [{"Id": entry["Id"]} for entry in request["Entries"]]}

    def _message(self, number: int) -> dict[str, Any]:
        return {
            "MessageId": f"{number:036}",
            "ReceiptHandle": f"{number:0{RECEIPT_LENGTH}}",
            "MD5OfBody": "0" * 32,
            "Body": self._body(number),
            "Attributes": {"SentTimestamp": self._sent_at},
        }

    def _body(self, number: int) -> str:
        return EVENT.replace("caf%C3%A9/index.html", key_of(number))
