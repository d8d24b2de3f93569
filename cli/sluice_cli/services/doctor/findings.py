from collections.abc import Iterator

from attrs import frozen


@frozen
class Finding:
    problem: str
    fix: str


Findings = Iterator[Finding]
