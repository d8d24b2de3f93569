"""Reaches queues and Lambda functions by their ARNs."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sluice.aws.calls import calling
from sluice.aws.sqs import SqsQueue
from sluice.ports import CallFailed

if TYPE_CHECKING:
    from mypy_boto3_lambda import LambdaClient
    from mypy_boto3_sqs import SQSClient


class Queues:
    def __init__(self, sqs: "SQSClient") -> None:
        self._sqs = sqs
        self._urls: dict[str, str] = {}

    def queue(self, arn: str, batch_size: int = 10) -> SqsQueue:
        if arn not in self._urls:
            *_, region, account, name = arn.split(":")
            with calling(f"find the queue {name}"):
                if region != self._sqs.meta.region_name:
                    raise CallFailed(f"{name} is in {region}, which is not the stack's region.")
                found = self._sqs.get_queue_url(QueueName=name, QueueOwnerAWSAccountId=account)
            self._urls[arn] = found["QueueUrl"]
        return SqsQueue(self._sqs, self._urls[arn], batch_size)


class AwsTargets(Queues):
    def __init__(self, sqs: "SQSClient", functions: Callable[[], "LambdaClient"]) -> None:
        super().__init__(sqs)
        self._functions = functions

    def invoke(self, arn: str, payload: str) -> None:
        with calling(f"invoke {arn}"):
            self._functions().invoke(
                FunctionName=arn, InvocationType="Event", Payload=payload.encode()
            )
