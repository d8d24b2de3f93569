"""AWS's prices, and what the cost estimates assume."""

from collections import defaultdict
from collections.abc import Mapping

from bench.table import print_table

HOURS = 730  # In AWS's month.
MINUTES = HOURS * 60

# Dollars for one, at list prices in us-east-1, with no free tier.
PRICES = {
    (ALARM := "Alarm-months"): 0.10,
    (METRIC_HOUR := "Custom metric-hours"): 0.30 / HOURS,
    (CLOUDWATCH_CALL := "CloudWatch requests"): 0.01 / 1000,
    (LOG_MB := "Logs, MB"): 0.50 / 1024,
    (GB_SECOND := "Lambda GB-seconds"): 0.0000133334,  # On arm64.
    (INVOCATION := "Lambda requests"): 0.20 / 1e6,
    (TICK := "Scheduler invocations"): 1.00 / 1e6,
    (SQS_CALL := "SQS requests"): 0.40 / 1e6,
    (READ := "DynamoDB read units"): 0.125 / 1e6,
    (WRITE := "DynamoDB write units"): 0.625 / 1e6,
    (KMS_CALL := "KMS requests"): 0.03 / 10_000,
    (SNS_CALL := "SNS requests"): 0.50 / 1e6,
    (S3_CALL := "S3 requests"): 0.005 / 1000,  # A LIST or a PUT. Reads cost less.
    (S3_READ := "S3 reads"): 0.0004 / 1000,
    (S3_EVENT := "S3 events through EventBridge"): 1.00 / 1e6,
    (PATH := "Invalidation paths"): 0.005,
    (FREE_CALL := "SSM and CloudFront requests"): 0.0,
}

# Assumed, as no emulator can show them.
CALL_SECONDS = 0.020
MB_FOR_A_CORE = 1769
IDLE_POLLS_A_MINUTE = 15  # A mapping keeps five long polls of 20 s open.
TABLE_KEY_MINUTES = 5  # DynamoDB asks KMS again this often, for each caller.
PLATFORM_LOG_BYTES = 400  # Lambda's START, END and REPORT lines.

Usage = defaultdict[str, float]


def total(*parts: tuple[float, Mapping[str, float]]) -> Usage:
    """Each part is how many times something happens, and what it uses."""
    usage = Usage(float)
    for times, part in parts:
        for name, amount in part.items():
            usage[name] += times * amount
    return usage


def cost(usage: Mapping[str, float]) -> float:
    return sum(PRICES[name] * amount for name, amount in usage.items())


def dollars(usage: Mapping[str, float]) -> str:
    return f"${cost(usage):,.2f}"


def print_bill(title: str, columns: Mapping[str, Usage]) -> None:
    def cell(name: str, amount: float) -> str:
        return f"{dollars({name: amount})} ({amount:,.0f})" if amount else ""

    rows = [
        [name, *(cell(name, usage[name]) for usage in columns.values())]
        for name in PRICES
        if any(usage[name] for usage in columns.values())
    ]
    print_table(title, ["", *columns], [*rows, ["Total", *map(dollars, columns.values())]])
