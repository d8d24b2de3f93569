"""Uploads files to a local stack's site, and reads the invalidations that follow."""

from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sluice.aws.calls import CONFIG
from sluice.ports import Depth
from sluice_cli.local.emulator import wait_until
from sluice_cli.services.stack import Stack

UPLOAD_THREADS = 10  # `aws s3 sync` uses as many.
SETTLE_SECONDS = 600


class LocalSite:
    def __init__(self, stack: Stack) -> None:
        self._bucket = stack.output("SiteBucketName")
        self._s3 = stack.session.client("s3", config=CONFIG)
        self._cloudfront = stack.session.client("cloudfront", config=CONFIG)
        self._queue = stack.queue(stack.output("ChangeQueueUrl"))

    def upload(self, files: Mapping[str, Path]) -> Generator[str, None, None]:
        """Yields each key once it is uploaded."""

        def put(key: str) -> str:
            with files[key].open("rb") as body:
                self._s3.put_object(Bucket=self._bucket, Key=key, Body=body)
            return key

        with ThreadPoolExecutor(UPLOAD_THREADS) as pool:
            yield from pool.map(put, files)

    def invalidations(self, distribution_id: str) -> dict[str, list[str]]:
        """The paths of each invalidation, by its id."""
        pages = self._cloudfront.get_paginator("list_invalidations")
        ids = [
            each["Id"]
            for page in pages.paginate(DistributionId=distribution_id)
            for each in page["InvalidationList"].get("Items", [])
        ]
        replies = [
            self._cloudfront.get_invalidation(DistributionId=distribution_id, Id=i) for i in ids
        ]
        return {
            id_: reply["Invalidation"]["InvalidationBatch"]["Paths"]["Items"]
            for id_, reply in zip(ids, replies, strict=True)
        }

    def wait_for_empty_queue(self) -> None:
        wait_until(lambda: self._queue.depth() == Depth(0, 0), "an empty queue", SETTLE_SECONDS)
