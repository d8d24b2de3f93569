"""Decides whether a retry may help."""

import re

from attrs import frozen

from sluice.signatures import BEFORE_STATUS

_WORDS = re.compile(
    r"throttl|too ?many ?requests|rate ?(limit|exceeded)|slow ?down|throughput ?exceeded"
    r"|time(d[ _]?)? ?out|service[ _]?unavailable|bad gateway|internal[ _]?(server|error|failure)"
    rf"|{BEFORE_STATUS}(5\d\d|429)\b|\b5\d\d (server|service|gate)",
    re.IGNORECASE,
)


@frozen
class Verdict:
    is_transient: bool
    reason: str


def judge(cause: str) -> Verdict:
    if _WORDS.search(cause):
        return Verdict(True, "its words suggest a passing failure")
    return Verdict(False, cause and "nothing in it suggests a passing failure")
