"""The functions' real handlers on moto, on a clock that can jump, with state that can be saved.

This file may follow the code when its wiring changes. tests/release/, which uses it, may not.
"""

import json
import os
import runpy
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import boto3
import requests
from botocore.client import BaseClient
from botocore.loaders import create_loader
from moto.cloudfront.models import cloudfront_backends
from moto.s3.models import s3_backends
from moto.sqs.models import sqs_backends

from sluice_cli.local.api import Answer, serving
from tests.support.locked_moto import locked_moto
from tests.support.samples import BUCKET, distribution_config, function_arn, queue_arn
from tests.support.surface import PARTS, SOURCE

ACCOUNT, REGION = "123456789012", "us-east-1"
# The claims read the real clock. From this far ahead, a saved claim has not expired by either one.
START = 4_000_000_000.0
QUEUES = ["jobs", "changes", "dlq", "orders", "sampled"]
ARCHIVE, TOPIC = "archive", f"arn:aws:sns:{REGION}:{ACCOUNT}:admins"
BURST_TOPIC = f"arn:aws:sns:{REGION}:{ACCOUNT}:bursts"


def url(queue):
    return f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{queue}"


def variables(part):
    return {
        "STACK_NAME": "test",
        "SETTINGS_PATH": f"/sluice/test/{part}",
        "ADMIN_TOPIC_ARN": TOPIC,
        "ARCHIVE_BUCKET": ARCHIVE,
        "TABLE_NAME": part,
        "DEAD_LETTER_QUEUE_URL": url("dlq"),
        "CHANGE_QUEUE_URL": url("changes"),
        "HISTORY_TABLE_NAME": "history",
        "BURST_TOPIC_ARN": BURST_TOPIC,
        "SITE_BUCKET": BUCKET,
        "SITE_FUNCTION_ARN": "",
        "DISTRIBUTION_IDS": "E1,E2",
        "JOB_QUEUE_URL": url("jobs"),
        "UPLOAD_TABLE_NAME": "uploads",
        "INBOX_PREFIX": "",
        "INBOX_SUFFIX": "",
        "CONCURRENCY": "1",
        "NOTIFIER_ARN": function_arn("notifier"),
        "OWN_QUEUE_ARNS": queue_arn("jobs"),
        "COLLECTED_QUEUE_ARNS": queue_arn("dlq"),
        "SAMPLED_QUEUE_ARNS": queue_arn("sampled"),
        "RETRY_TARGET_ARNS": queue_arn("orders"),
        "LOG_GROUP_LIST": "",
        "WATCHED_QUEUE_ARNS": queue_arn("orders"),
        "JOB_QUEUE_ARN": queue_arn("jobs"),
        "PROCESSOR_TABLE_NAME": "processor",
        "PROCESSOR_SETTINGS_PATH": "/sluice/test/processor",
        "QUEUE_ARN": queue_arn("orders"),
        "GROUP_NAME": "workers",
    }


@contextmanager
def moto_stack():
    with ExitStack() as undo:
        undo.enter_context(patch.dict(os.environ))
        os.environ.pop("AWS_ENDPOINT_URL", None)  # moto answers only for AWS's own host names.
        undo.enter_context(locked_moto(config={"core": {"reset_boto3_session": False}}))
        undo.enter_context(patch.object(boto3, "DEFAULT_SESSION", _session()))
        undo.enter_context(patch("botocore.session.create_loader", _shared_loader))
        yield MotoStack(undo)


# Shared by all tests, as reading the services' descriptions again would take most of their time.
_session, _shared_loader = cache(boto3.Session), cache(create_loader)


class MotoStack:
    def __init__(self, undo):
        self.now, self.workers = START, 1
        self.notices, self.chat, self.invalidations = [], [], []
        self.answer = lambda call: 200
        """The API's answer: a status, or a status and headers."""
        self.api = undo.enter_context(serving(self._answer))
        self.processor_handler = SOURCE / "functions/processor/handler.py"
        self._call_aws = BaseClient._make_api_call
        for target, stand_in in {
            "time.time": lambda: self.now,
            "time.sleep": self.sleep,
            "moto.core.utils.utcnow": lambda: self.date().replace(tzinfo=None),
            "botocore.client.BaseClient._make_api_call": lambda *call: self._aws(*call),
            "requests.Session.send": lambda _, request, **__: self._post(request),
        }.items():
            undo.enter_context(patch(target, stand_in))
        self._sqs, self._s3, self._dynamodb = map(boto3.client, ("sqs", "s3", "dynamodb"))
        self._create()

    def sleep(self, seconds):
        self.now += seconds

    def date(self):
        return datetime.fromtimestamp(self.now, UTC)

    def configure(self, part, **settings):
        ssm = boto3.client("ssm")
        for name, text in settings.items():
            path = f"/sluice/test/{part}/{name}"
            ssm.put_parameter(Name=path, Value=text, Type="String", Overwrite=True)

    def invoke(self, part, event=None):
        """On a new instance each time."""
        os.environ.update(variables(part))
        path = SOURCE / f"functions/{part}/handler.py"
        handler = runpy.run_path(self.processor_handler if part == "processor" else path)["handler"]
        ends_at = self.now + 300
        context = SimpleNamespace(
            function_name=part,
            memory_limit_in_mb=512,
            invoked_function_arn=function_arn(part),
            aws_request_id="request",
            get_remaining_time_in_millis=lambda: int((ends_at - time.time()) * 1000),
        )
        return handler(event or {}, context)

    def process(self):
        """Hands one batch of jobs to the processor, as Lambda's mapping would."""
        messages = self._sqs.receive_message(
            QueueUrl=url("jobs"),
            MaxNumberOfMessages=10,
            MessageSystemAttributeNames=["All"],
            MessageAttributeNames=["All"],
        )["Messages"]
        reply = self.invoke("processor", {"Records": [_as_record(each) for each in messages]})
        kept = {each["itemIdentifier"] for each in reply["batchItemFailures"]}
        for each in messages:
            if each["MessageId"] not in kept:
                self._sqs.delete_message(QueueUrl=url("jobs"), ReceiptHandle=each["ReceiptHandle"])

    def send(self, queue, id, body, attributes=None, sent_at=None, receives=0, group=None):
        typed = {n: {"DataType": "String", "StringValue": v} for n, v in (attributes or {}).items()}
        self._sqs.send_message(QueueUrl=url(queue), MessageBody=body, MessageAttributes=typed)
        message = self._queue(queue)._messages[-1]
        message.id, message.approximate_receive_count, message.group_id = id, receives, group
        message.sent_timestamp = round((sent_at or self.now) * 1000)
        self.sleep(1)

    def messages(self, queue):
        """Hidden ones too, each as the arguments of `send`."""
        return [
            {
                "id": each.id,
                "body": each.body,
                "attributes": {n: v["StringValue"] for n, v in each.message_attributes.items()},
                "sent_at": each.sent_timestamp / 1000,
                "receives": each.approximate_receive_count,
                "group": each.group_id,
            }
            for each in self._queue(queue)._messages
        ]

    def purge(self, queue):
        self._queue(queue)._messages.clear()

    def upload(self, key, content, version=None):
        """Returns its ETag."""
        reply = self._s3.put_object(Bucket=BUCKET, Key=key, Body=content, ContentType="text/csv")
        if version:
            s3_backends[ACCOUNT]["aws"].get_object(BUCKET, key)._version_id = version
        return reply["ETag"].strip('"')

    def add_distribution(self, id_):
        made = boto3.client("cloudfront").create_distribution(
            DistributionConfig=distribution_config(CallerReference=id_)
        )
        known = cloudfront_backends[ACCOUNT]["aws"].distributions
        known[id_] = known.pop(made["Distribution"]["Id"])

    def items(self, part):
        """As DynamoDB's API spells them."""
        return self._dynamodb.scan(TableName=part)["Items"]

    def put_item(self, part, item):
        self._dynamodb.put_item(TableName=part, Item=item)

    def archive(self):
        keys = [
            each["Key"] for each in self._s3.list_objects_v2(Bucket=ARCHIVE).get("Contents", [])
        ]
        return {k: self._s3.get_object(Bucket=ARCHIVE, Key=k)["Body"].read().decode() for k in keys}

    def save(self):
        state = {"now": self.now, "archive": self.archive()}
        state |= {f"table {part}": self.items(part) for part in PARTS}
        state |= {f"queue {queue}": self.messages(queue) for queue in QUEUES}
        return {name: each for name, each in state.items() if each}

    def restore(self, state):
        self.now = state["now"]
        for key, text in state.get("archive", {}).items():
            self._s3.put_object(Bucket=ARCHIVE, Key=key, Body=text)
        for part in PARTS:
            for item in state.get(f"table {part}", []):
                self.put_item(part, item)
        for queue in QUEUES:
            for message in state.get(f"queue {queue}", []):
                self.send(queue, **message)

    def _create(self):
        for queue in QUEUES:
            self._sqs.create_queue(
                QueueName=queue, Attributes={"MessageRetentionPeriod": "1209600"}
            )
        for bucket in (ARCHIVE, BUCKET):
            self._s3.create_bucket(Bucket=bucket)
        self._s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
        for part in [*PARTS, "uploads", "history"]:
            is_sorted = part in ("inspector", "uploads", "history")
            keys = {"pk": "HASH"} | ({"sk": "RANGE"} if is_sorted else {})
            self._dynamodb.create_table(
                TableName=part,
                BillingMode="PAY_PER_REQUEST",
                AttributeDefinitions=[{"AttributeName": k, "AttributeType": "S"} for k in keys],
                KeySchema=[{"AttributeName": k, "KeyType": type_} for k, type_ in keys.items()],
            )
        self.configure("processor", url=self.api.url, rate="100/s")

    def _queue(self, name):
        return sqs_backends[ACCOUNT][REGION].get_queue(name)

    def _answer(self, call):
        answer = self.answer(call)
        return Answer(answer) if isinstance(answer, int) else Answer(*answer)

    def _post(self, request):
        self.chat.append(json.loads(request.body))
        response = requests.Response()
        response.status_code, response._content = 200, b"{}"
        return response

    def _aws(self, client, operation, given):
        """Answers what moto lacks or is slow to load, and spends waits on the virtual clock."""
        match operation:
            case "Publish" if given["TopicArn"] == BURST_TOPIC:
                return {"MessageId": "wake-up"}
            case "Publish":
                labels = {n: v["StringValue"] for n, v in given["MessageAttributes"].items()}
                self.notices.append(labels | {"text": given["Message"]})
                return {"MessageId": str(len(self.notices))}
            case "GetBucketNotificationConfiguration":
                return {"EventBridgeConfiguration": {}}
            case "GetMetricStatistics":
                return {"Datapoints": []}
            case "DescribeAutoScalingGroups":
                sizes = {"DesiredCapacity": self.workers, "MinSize": 0, "MaxSize": 20}
                return {"AutoScalingGroups": [sizes]}
            case "SetDesiredCapacity":
                self.workers = given["DesiredCapacity"]
                return {}
            case "ReceiveMessage":
                reply = self._call_aws(client, operation, given | {"WaitTimeSeconds": 0})
                self.sleep(0 if reply.get("Messages") else given.get("WaitTimeSeconds", 0))
                return reply
        reply = self._call_aws(client, operation, given)
        if operation == "CreateInvalidation":
            paths = given["InvalidationBatch"]["Paths"]["Items"]
            self.invalidations.append((given["DistributionId"], paths))
        return reply


def _as_record(message):
    return {
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
        "messageAttributes": {
            name: {"dataType": each["DataType"], "stringValue": each["StringValue"]}
            for name, each in message.get("MessageAttributes", {}).items()
        },
    }
