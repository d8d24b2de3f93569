"""The pattern that groups a dead letter's cause."""

from sluice.signatures import pattern_of


def cause_pattern(cause: str) -> str:
    return pattern_of(cause)
