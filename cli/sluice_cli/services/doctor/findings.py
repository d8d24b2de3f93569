from collections.abc import Iterator

from attrs import frozen


@frozen
class Finding:
    problem: str
    fix: str
    """A sentence, or a command to run."""


Findings = Iterator[Finding]
