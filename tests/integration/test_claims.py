"""Sluice 0.1 kept its claims with Powertools, so the two must honour each other's items."""

import time

import boto3
import pytest
from aws_lambda_powertools.utilities.idempotency import DynamoDBPersistenceLayer, IdempotencyConfig
from aws_lambda_powertools.utilities.idempotency.exceptions import IdempotencyItemAlreadyExistsError

from sluice.aws.claims import REMEMBER_FOR, DynamoClaims
from sluice.ports import CallFailed

KEY = 'orders/"é" 🙂 1'
EXPIRED = -1  # Seconds for a claim that has run out as soon as it is made.


class PowertoolsClaims:
    """The calls that Sluice 0.1 made."""

    def __init__(self, client, table, partition_key):
        self._records = DynamoDBPersistenceLayer(
            table, key_attr=partition_key, expiry_attr="expires_at", boto3_client=client
        )
        config = IdempotencyConfig(expires_after_seconds=15 * 86400, hash_function="sha256")
        self._records.configure(config, key_prefix="claim.1")

    def claim(self, key, seconds):
        try:
            self._records.save_inprogress({"key": key}, int(seconds * 1000))
        except IdempotencyItemAlreadyExistsError as error:
            return "done" if error.old_data_record.status == "COMPLETED" else "taken"
        return "yours"

    def finish(self, key):
        self._records.save_success({"key": key}, {})

    def abandon(self, key):
        self._records.delete_record({"key": key}, Exception())


@pytest.fixture
def claims():
    """The worker's table belongs to the user, so its key's name may be a reserved word."""
    client = boto3.client("dynamodb")
    client.create_table(
        TableName="claims",
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": "name", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "name", "KeyType": "HASH"}],
    )
    return DynamoClaims(client, "claims", "name")


@pytest.fixture
def powertools(claims):
    return PowertoolsClaims(claims.client, claims.table, claims.partition_key)


@pytest.fixture(params=["Powertools writes", "Sluice writes"])
def writer_and_reader(request, claims, powertools):
    return (powertools, claims) if request.param == "Powertools writes" else (claims, powertools)


def items(claims):
    return claims.client.scan(TableName=claims.table)["Items"]


def test_each_sees_what_the_other_has_claimed_abandoned_or_finished(writer_and_reader):
    writer, reader = writer_and_reader
    assert writer.claim(KEY, 60) == "yours"
    assert reader.claim(KEY, 60) == "taken"
    writer.abandon(KEY)
    assert reader.claim(KEY, EXPIRED) == "yours"
    assert writer.claim(KEY, EXPIRED) == "yours"
    writer.finish(KEY)
    assert reader.claim(KEY, 60) == "done"


def test_powertools_honours_an_extension(claims, powertools):
    powertools.claim(KEY, EXPIRED)
    claims.extend(KEY, 60)
    assert powertools.claim(KEY, 60) == "taken"


@pytest.mark.parametrize("is_finished", [False, True])
def test_both_write_the_same_item(claims, powertools, is_finished):
    written = []
    for writer in (claims, powertools):
        began = time.time()
        writer.claim(KEY, 60)
        if is_finished:
            writer.finish(KEY)
        [item] = items(claims)
        claimed_at = int(item.pop("in_progress_expiration")["N"]) / 1000 - 60
        written_at = int(item.pop("expires_at")["N"]) - REMEMBER_FOR
        assert began - 1 <= claimed_at <= time.time()
        # Powertools adds the days in local time, which is an hour off across a change of clocks.
        assert began - 3601 <= written_at <= time.time() + 3600
        written.append(item)
        writer.abandon(KEY)
    assert written[0] == written[1]


def test_an_expired_item_that_dynamodb_has_not_deleted_yet_does_not_count(claims):
    claims.finish(KEY)
    [item] = items(claims)
    claims.client.put_item(TableName=claims.table, Item=item | {"expires_at": {"N": "1"}})
    assert claims.claim(KEY, 60) == "yours"


def test_an_extension_does_not_bring_back_an_abandoned_claim(claims):
    claims.claim(KEY, 60)
    claims.abandon(KEY)
    with pytest.raises(CallFailed):
        claims.extend(KEY, 60)
    assert items(claims) == []


def test_writes_that_are_repeated_after_a_lost_reply_let_no_job_run_twice(claims):
    claims.claim(KEY, 60)
    assert claims.claim(KEY, 60) == "taken"
    claims.abandon(KEY)
    claims.abandon(KEY)
    assert claims.claim(KEY, 60) == "yours"
    claims.finish(KEY)
    claims.finish(KEY)
    assert claims.claim(KEY, 60) == "done"
