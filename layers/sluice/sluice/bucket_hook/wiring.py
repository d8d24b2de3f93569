"""Builds the hook's one adapter. `sluice.wiring` would load modules that the hook does not use."""

import boto3

from sluice.aws.calls import CONFIG
from sluice.aws.s3 import S3Bucket


def open_bucket(name: str) -> S3Bucket:
    return S3Bucket(boto3.client("s3", config=CONFIG), name)
