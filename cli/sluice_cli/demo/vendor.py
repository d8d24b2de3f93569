"""The demo's API. It takes one call at a time, and fails some calls on purpose."""

from itertools import count

from sluice_cli.local.api import Answer, Call

# By the number of the call.
SCRIPTED = {3: Answer(429, {"Retry-After": "2"}, takes=0.1), 7: Answer(503, takes=0.1)}


class Vendor:
    def __init__(self) -> None:
        self._numbers = count(1)
        self.knows_new_product = self.is_warehouse_up = False

    def answer(self, call: Call) -> Answer:
        number = next(self._numbers)
        if call.others_in_flight:
            return Answer(429)
        if b"NEW" in call.body and not self.knows_new_product:
            return Answer(422, body=f"Unknown product, in request {number}".encode())
        if b"BULKY" in call.body and not self.is_warehouse_up:
            return Answer(503, body=b"The warehouse is not answering")
        return SCRIPTED.get(number, Answer(takes=0.4))
