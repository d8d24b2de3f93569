"""Builds the hook's one adapter. The hook has no table, settings or topic."""

import boto3

from sluice.aws.calls import QUICK_CONFIG
from sluice.aws.concurrency import FunctionConcurrency


def concurrency_of(function_name: str) -> FunctionConcurrency:
    return FunctionConcurrency(boto3.client("lambda", config=QUICK_CONFIG), function_name)
