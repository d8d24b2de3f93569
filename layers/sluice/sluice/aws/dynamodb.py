import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from attrs import frozen

from sluice.aws.calls import calling, in_batches
from sluice.ports import FIRST_PAGE, CallFailed, Conflict, Item, Write

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

READ_BATCH, WRITE_BATCH = 100, 25  # These are DynamoDB's limits.
BATCH_ATTEMPTS = 8
LARGEST_PAGE = 400

# A cancelled transaction has one reason for each item. An item that was not at fault has "None".
_CONFLICTS = {"ConditionalCheckFailed", "TransactionConflict"}
_THROTTLES = {"ThrottlingError", "ProvisionedThroughputExceeded", "RequestLimitExceeded"}


@frozen
class DynamoStore:
    client: "DynamoDBClient"
    table: str

    def load(self, key: str) -> Item | None:
        with calling(f"read {key} from {self.table}"):
            reply = self.client.get_item(
                TableName=self.table, Key=self._key(key), ConsistentRead=True
            )
        return _as_item(reply.get("Item"))

    def swap(self, key: str, text: str, expected: str | None) -> str:
        return self._put(key, Write(text), expected)

    def load_many(self, keys: Sequence[str]) -> dict[str, str]:
        def read(batch: Sequence[str]) -> list[Any]:
            request = {"Keys": [self._key(key) for key in batch], "ConsistentRead": True}
            replies = self._retry_unprocessed(
                self.client.batch_get_item, request, "UnprocessedKeys"
            )
            return [item for reply in replies for item in reply["Responses"].get(self.table, [])]

        batches = in_batches(read, keys, READ_BATCH)
        return {_name(item): item["text"]["S"] for batch in batches for item in batch}

    def save_many(self, texts: Mapping[str, str], expires_at: float) -> None:
        version = uuid.uuid4().hex

        def write(batch: Sequence[str]) -> None:
            request = [
                {"PutRequest": {"Item": self._item(key, Write(texts[key], expires_at), version)}}
                for key in batch
            ]
            list(self._retry_unprocessed(self.client.batch_write_item, request, "UnprocessedItems"))

        in_batches(write, list(texts), WRITE_BATCH)

    def _put(self, key: str, write: Write, expected: str | None) -> str:
        version = uuid.uuid4().hex
        with calling(f"write {key} to {self.table}"):
            try:
                self.client.put_item(
                    TableName=self.table,
                    Item=self._item(key, write, version),
                    **_unless_changed(expected, version),
                    ReturnValuesOnConditionCheckFailure="ALL_OLD",
                )
            except self.client.exceptions.ConditionalCheckFailedException as error:
                found = _as_item(error.response.get("Item"))
                raise Conflict(f"Another run has changed {key}", found) from error
            except self.client.exceptions.TransactionConflictException as error:
                raise Conflict(f"Another run is changing {key}") from error
        return version

    def _key(self, key: str) -> dict[str, Any]:
        return {"pk": {"S": key}}

    def _item(self, key: str, write: Write, version: str) -> dict[str, Any]:
        expiry = {"expires_at": {"N": str(int(write.expires_at))}} if write.expires_at else {}
        return {**self._key(key), "text": {"S": write.text}, "version": {"S": version}, **expiry}

    def _retry_unprocessed(
        self, call: Callable[..., Any], request: Any, unprocessed: str
    ) -> Iterator[Any]:
        for attempt in range(BATCH_ATTEMPTS):
            with calling(f"use {self.table}"):
                reply = call(RequestItems={self.table: request})
            yield reply
            if not (request := reply.get(unprocessed, {}).get(self.table)):
                return
            _back_off(attempt)
        raise CallFailed(f"{self.table} keeps leaving part of a batch unprocessed")


class DynamoIndex(DynamoStore):
    """A table with a sort key. The key `a|b` is stored as pk `a` and sk `|b`."""

    def scan(
        self, prefix: str, after: str = "", page: int = FIRST_PAGE
    ) -> Iterator[tuple[str, str]]:
        partition, separator, start = prefix.partition("|")
        request: dict[str, Any] = {
            "TableName": self.table,
            "KeyConditionExpression": "pk = :partition AND begins_with(sk, :start)",
            "ExpressionAttributeValues": {
                ":partition": {"S": partition},
                ":start": {"S": separator + start},
            },
            "ConsistentRead": True,
            "Limit": page,
        }
        if after:
            request["ExclusiveStartKey"] = self._key(prefix + after)
        while True:
            with calling(f"list {prefix} in {self.table}"):
                reply = self.client.query(**request)
            yield from ((_name(item), item["text"]["S"]) for item in reply["Items"])
            if "LastEvaluatedKey" not in reply:
                return
            request["ExclusiveStartKey"] = reply["LastEvaluatedKey"]
            request["Limit"] = min(4 * request["Limit"], LARGEST_PAGE)

    def commit(self, guard: str, expected: str | None, writes: Mapping[str, Write | None]) -> str:
        if len(writes) == 1 and (only := writes[guard]):  # A transaction costs twice as much.
            return self._put(guard, only, expected)
        version = uuid.uuid4().hex

        def action(key: str, write: Write | None) -> Any:
            shared = {"TableName": self.table}
            shared |= _unless_changed(expected, version) if key == guard else {}
            if write is None:
                return {"Delete": {"Key": self._key(key), **shared}}
            return {"Put": {"Item": self._item(key, write, version), **shared}}

        actions = [action(key, write) for key, write in writes.items()]
        with calling(f"write {guard} to {self.table}"):
            for attempt in range(BATCH_ATTEMPTS):
                try:
                    self.client.transact_write_items(TransactItems=actions)
                    break
                except self.client.exceptions.TransactionCanceledException as error:
                    reasons = error.response.get("CancellationReasons", [])
                    codes = {each.get("Code", "None") for each in reasons} - {"None"}
                    if codes & _CONFLICTS:
                        raise Conflict(f"Another run has changed {guard}") from error
                    # boto3 retries a throttled call, but not a cancelled transaction.
                    if not codes or codes - _THROTTLES or attempt == BATCH_ATTEMPTS - 1:
                        raise
                _back_off(attempt)
        return version

    def _key(self, key: str) -> dict[str, Any]:
        partition, _, name = key.partition("|")
        return {"pk": {"S": partition}, "sk": {"S": f"|{name}"}}  # A sort key cannot be empty.


def _back_off(attempt: int) -> None:
    time.sleep(0.05 * 2**attempt * random.uniform(0.5, 1))


def _unless_changed(expected: str | None, version: str) -> dict[str, Any]:
    unchanged = "version = :expected" if expected else "attribute_not_exists(pk)"
    # When a reply is lost, boto3 repeats the write and finds its own first attempt.
    already_ours = "version = :new"
    values = {":new": version} | ({":expected": expected} if expected else {})
    return {
        "ConditionExpression": f"{unchanged} OR {already_ours}",
        "ExpressionAttributeValues": {name: {"S": each} for name, each in values.items()},
    }


def _name(raw: Any) -> str:
    sort_key = raw["sk"]["S"] if "sk" in raw else "|"
    return str(raw["pk"]["S"] + (sort_key if sort_key != "|" else ""))


def _as_item(raw: Any) -> Item | None:
    return Item(raw["text"]["S"], raw["version"]["S"]) if raw else None
