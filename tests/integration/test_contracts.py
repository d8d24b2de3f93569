"""One suite for the fakes and the real adapters, so that a simulation says something about AWS."""

import time

import boto3
import pytest
from botocore.exceptions import ClientError

from sluice.aws.claims import DynamoClaims
from sluice.aws.cloudfront import CloudFront
from sluice.aws.dynamodb import DynamoIndex, DynamoStore
from sluice.aws.s3 import S3Bucket, S3Objects
from sluice.aws.sqs import SqsQueue
from sluice.aws.ssm import CACHE_SECONDS, SsmParameters
from sluice.ports import Attribute, CallFailed, Conflict, Depth, Outgoing, Secret, Upload, Write
from tests.support import fakes
from tests.support.job_queue import JobQueue
from tests.support.samples import BUCKET, distribution_config


@pytest.fixture(params=[False, True], ids=["fake", "real"])
def real(request):
    return request.param


@pytest.fixture
def queue(real):
    if not real:
        return fakes.FakeQueue(time)
    sqs = boto3.client("sqs")
    return SqsQueue(sqs, sqs.create_queue(QueueName="changes")["QueueUrl"])


@pytest.fixture
def store(real):
    if not real:
        return fakes.FakeStore()
    dynamodb = boto3.client("dynamodb")
    dynamodb.create_table(
        TableName="table",
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
    )
    return DynamoStore(dynamodb, "table")


def test_a_message_keeps_its_body_attributes_and_time(queue):
    attributes = {
        "text": Attribute("String", "é"),
        "number": Attribute("Number.int", "7"),
        "bytes": Attribute("Binary", b"\x00\xff"),
    }
    began = time.time()
    queue.send("body", attributes)
    [message] = queue.receive(wait=1, visibility_timeout=60)
    assert message.body == "body"
    assert message.attributes == attributes
    assert began - 1 <= message.sent_at <= time.time()


def test_received_messages_are_in_flight_until_released_or_deleted(queue):
    for number in range(25):
        queue.send(str(number), {})
    assert queue.depth() == Depth(25, 0)
    receipts = {}
    while messages := queue.receive(wait=0, visibility_timeout=60):
        receipts |= {message.id: message.receipt for message in messages}
    assert queue.depth() == Depth(0, 25)
    queue.delete(list(receipts.values())[:12])
    queue.release(list(receipts.values())[12:])
    time.sleep(0.01)  # moto counts in whole milliseconds.
    assert queue.depth() == Depth(13, 0)


def test_no_receipts_are_no_error(queue):
    queue.delete([])
    queue.release([])
    assert queue.depth() == Depth(0, 0)


def test_a_swap_needs_the_current_version(store):
    assert store.load("key") is None
    first = store.swap("key", "one", None)
    second = store.swap("key", "two", first)
    for outdated in (None, first):
        with pytest.raises(Conflict) as caught:
            store.swap("key", "three", outdated)
        assert caught.value.found == store.load("key")
    assert store.load("key").text == "two"
    assert store.load("key").version == second


def test_an_item_has_a_largest_size(store):
    with pytest.raises(CallFailed):
        store.swap("key", "x" * 410_000, None)


def test_more_items_than_one_batch(store):
    texts = {f"key {number}": str(number) for number in range(130)}
    store.save_many(texts, time.time() + 60)
    assert store.load_many([*texts, "absent"]) == texts


def test_a_listing_has_every_page_of_one_prefix(real):
    bucket = S3Bucket(boto3.client("s3"), BUCKET) if real else fakes.FakeBucket()
    boto3.client("s3").create_bucket(Bucket=BUCKET)
    keys = [f"a/{number:04} +%é" for number in range(1001)]
    for key in [*keys, "b"]:
        assert bucket.put(key, "text") == f"s3://{BUCKET}/{key}"
    assert list(bucket.pages("a")) == [keys[:1000], keys[1000:]]


def test_parameters_by_their_short_names(real):
    parameters = fakes.FakeParameters(quiet="5s", ignore=Secret("a"), typo="1")
    ssm = boto3.client("ssm")
    for name, text in parameters.texts.items():
        kind = "SecureString" if isinstance(text, Secret) else "String"
        ssm.put_parameter(Name=f"{parameters.prefix}/{name}", Value=text, Type=kind)
    if real:
        parameters = SsmParameters(ssm, parameters.prefix)
    for _ in ("fresh", "cached"):
        texts = parameters.read(["quiet", "ignore", "max_wait"])
        assert texts == {"quiet": "5s", "ignore": "a"}
        assert [isinstance(text, Secret) for text in texts.values()] == [False, True]
    assert sorted(parameters.names()) == ["ignore", "quiet", "typo"]


@pytest.mark.parametrize(("may_list", "reads"), [(True, 1), (False, 3)])
def test_only_listed_settings_are_read_and_all_are_read_if_listing_is_refused(may_list, reads):
    ssm, calls = boto3.client("ssm"), []
    ssm.put_parameter(Name="/part/quiet", Value="5s", Type="String")

    def note(model, **_):
        calls.append(model.name)
        if model.name == "GetParametersByPath" and not may_list:
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, model.name)

    ssm.meta.events.register("before-call.ssm", note)
    parameters = SsmParameters(ssm, "/part")
    for _ in ("fresh", "cached"):
        assert parameters.read(["quiet", "ignore", "max_wait"]) == {"quiet": "5s"}
    assert calls == ["GetParametersByPath", *["GetParameter"] * reads]


def test_a_custom_value_is_listed_and_one_that_is_not_there_costs_no_call():
    ssm, calls = boto3.client("ssm"), []
    ssm.put_parameter(Name="/part/custom/Team", Value="a", Type="SecureString")
    ssm.meta.events.register("before-call.ssm", lambda model, **_: calls.append(model.name))
    parameters = SsmParameters(ssm, "/part")
    assert parameters.names() == ["custom/Team"]
    assert parameters.read(["custom/team"]) == {}
    assert parameters.read(["custom/Team"]) == {"custom/Team": "a"}
    assert calls == ["GetParametersByPath", "GetParameter"]


def test_a_changed_setting_is_seen_when_the_cache_has_expired(monkeypatch):
    ssm = boto3.client("ssm")
    ssm.put_parameter(Name="/part/quiet", Value="5s", Type="String")
    parameters = SsmParameters(ssm, "/part")
    assert parameters.read(["quiet", "ignore"]) == {"quiet": "5s"}
    ssm.put_parameter(Name="/part/quiet", Value="9s", Type="String", Overwrite=True)
    ssm.put_parameter(Name="/part/ignore", Value="a", Type="String")
    assert parameters.read(["quiet", "ignore"]) == {"quiet": "5s"}
    later = time.time() + CACHE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert parameters.read(["quiet", "ignore"]) == {"quiet": "9s", "ignore": "a"}


def test_a_distribution_is_read_and_invalidated(real):
    cdn, id_ = fakes.FakeCdn(time), "E1"
    if real:
        cdn = CloudFront(boto3.client("cloudfront"))
        id_ = cdn.client.create_distribution(DistributionConfig=distribution_config())
        id_ = id_["Distribution"]["Id"]
    assert cdn.configuration(id_)["Origins"]["Items"][0]["DomainName"].startswith(BUCKET)
    assert cdn.invalidate(id_, ["/a"], "one") != cdn.invalidate(id_, ["/a"], "two")
    with pytest.raises(CallFailed) as caught:
        cdn.configuration("EMISSING")
    assert caught.value.code == "NoSuchDistribution"


def test_a_fifo_queue_keeps_order_holds_a_group_back_and_drops_repeated_ids(real):
    queue = JobQueue(time, "jobs.fifo")
    if real:
        sqs = boto3.client("sqs")
        made = sqs.create_queue(QueueName="jobs.fifo", Attributes={"FifoQueue": "true"})
        queue = SqsQueue(sqs, made["QueueUrl"])
    queue.send_many([Outgoing("same", {}, "a", id_) for id_ in "121"])
    first, second = queue.receive(wait=0, visibility_timeout=60)
    assert first.group == "a"
    assert first.receives == 1
    queue.send_many([Outgoing("later", {}, "a", "3")])
    queue.delete([first.receipt])
    assert queue.receive(wait=0, visibility_timeout=60) == []
    queue.set_visibility({second.receipt: 0})
    time.sleep(0.01)
    again = queue.receive(wait=0, visibility_timeout=60)
    assert [(each.body, each.receives) for each in again] == [("same", 2), ("later", 1)]


def test_large_messages_are_split_over_batches():
    sqs = boto3.client("sqs")
    queue = SqsQueue(sqs, sqs.create_queue(QueueName="jobs")["QueueUrl"])
    queue.send_many([Outgoing("x" * 400_000)] * 3 + [Outgoing("small")] * 25)
    assert queue.depth() == Depth(28, 0)


def test_a_claim_is_held_until_it_lapses_is_abandoned_or_is_done(real, store):
    claims = DynamoClaims(store.client, store.table) if real else fakes.FakeClaims(time)
    assert claims.claim("a", 60) == "yours"
    assert claims.claim("a", 60) == "taken"
    claims.abandon("a")
    assert claims.claim("a", 0.01) == "yours"
    time.sleep(0.05)
    assert claims.claim("a", 0.01) == "yours"
    claims.extend("a", 60)
    time.sleep(0.05)
    assert claims.claim("a", 60) == "taken"
    claims.finish("a")
    time.sleep(0.05)
    assert claims.claim("a", 60) == "done"
    assert claims.claim("b", 60) == "yours"


def test_a_claim_with_an_owner_is_renewed_and_abandoned_only_by_that_owner(real, store):
    claims = DynamoClaims(store.client, store.table) if real else fakes.FakeClaims(time)
    claims.claim("single", 60)
    assert claims.claim_many(["a", "b", "single"], 60, "one") == ["yours", "yours", "taken"]
    assert claims.claim("a", 60) == "taken"
    claims.abandon_many(["a", "never"], "other")
    assert claims.claim_many(["a"], 60, "other") == ["taken"]
    claims.finish_many(["b"])
    assert claims.claim_many(["a", "b"], 60, "one") == ["yours", "done"]
    claims.abandon_many(["a", "b", "single"], "one")
    assert claims.claim_many(["a", "b", "single"], 60, "other") == ["yours", "done", "taken"]


def test_an_object_is_read_by_version_or_by_etag(real):
    s3, fake = boto3.client("s3"), fakes.FakeObjects()
    s3.create_bucket(Bucket=BUCKET)
    s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
    versions = []
    for content in (b"old", b"newer"):
        put = s3.put_object(Bucket=BUCKET, Key="a b", Body=content, ContentType="text/csv")
        fake.put(BUCKET, "a b", put["VersionId"], content, "text/csv")
        versions.append(put["VersionId"])
    objects, old = S3Objects(s3) if real else fake, Upload(BUCKET, "a b", versions[0])
    facts = objects.describe(old)
    assert facts.size == 3
    assert facts.content_type == "text/csv"
    assert b"".join(objects.chunks(old, facts.etag)) == b"old"
    with pytest.raises(CallFailed) as overwritten:
        list(objects.chunks(Upload(BUCKET, "a b"), facts.etag))
    with pytest.raises(CallFailed) as missing:
        objects.describe(Upload(BUCKET, "other"))
    assert overwritten.value.code == "PreconditionFailed"
    assert missing.value.code == "404"


def test_an_index_commits_all_or_nothing_and_lists_a_partition_in_order(real):
    index, names = fakes.FakeStore(), {"pk": "HASH", "sk": "RANGE"}
    if real:
        index = DynamoIndex(boto3.client("dynamodb"), "index")
        index.client.create_table(
            TableName="index",
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": n, "AttributeType": "S"} for n in names],
            KeySchema=[{"AttributeName": n, "KeyType": kind} for n, kind in names.items()],
        )
    texts = {f"partition|a{number:03}": str(number) for number in range(210)}
    index.save_many(texts | {"partition|b": "", "plain": "p"}, time.time() + 60)
    first = index.commit("head|1", None, {"head|1": Write("one"), "partition|a000": None})
    with pytest.raises(Conflict):
        index.commit("head|1", "outdated", {"head|1": Write("two"), "partition|a001": None})
    assert list(index.scan("partition|a")) == list(texts.items())[1:]
    assert list(index.scan("partition|a", after="100", page=7)) == list(texts.items())[101:]
    assert list(index.scan("partition|a", after="100-absent")) == list(texts.items())[101:]
    assert index.load("head|1").version == first
    assert index.load_many(["plain", "head|1", "absent"]) == {"plain": "p", "head|1": "one"}


def test_many_objects_are_put_read_and_deleted(real):
    bucket = S3Bucket(boto3.client("s3"), BUCKET) if real else fakes.FakeBucket()
    boto3.client("s3").create_bucket(Bucket=BUCKET)
    bucket.put_many({"a": "é", "b": "2"})
    bucket.delete_many(["b", "absent"])
    bucket.delete_many([])
    assert bucket.get("a") == "é"
    assert bucket.get("b") is None
