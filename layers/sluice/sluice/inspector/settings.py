from attrs import frozen

from sluice.inspector.rules import RULES, Mute, Read, Route, Rule
from sluice.settings import RATE, duration, setting, whole_number

MAX_RETRIES = 20


@frozen
class Settings:
    max_retries: int = setting(
        whole_number(0, MAX_RETRIES),
        "3",
        description="How many times a dead letter is retried automatically",
    )
    retry_delay: float = setting(
        duration("0s", "1d"),
        "5m",
        description="The wait before a dead letter's first retry; it doubles for each further one",
    )
    retry_rate: float = setting(
        RATE, "5/s", description="The highest rate at which dead letters are retried automatically"
    )
    remind_after: float = setting(
        duration("1s", "30d"),
        "24h",
        description="The wait before a reminder about dead letters that are still there",
    )
    rules: tuple[Rule | Route | Mute | Read, ...] = setting(
        RULES,
        "",
        description="Which dead letters to retry, keep, route or mute, and where their errors are",
    )
