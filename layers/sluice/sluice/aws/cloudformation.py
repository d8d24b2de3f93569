"""Sends a custom resource's response to CloudFormation.

A hook must respond to every request. Otherwise the deploy hangs until CloudFormation times out.
"""

import json
from typing import Literal

import urllib3
from aws_lambda_powertools.utilities.data_classes import CloudFormationCustomResourceEvent

from sluice.ports import SluiceError

MAX_REASON = 600  # The whole response is limited to 4,096 bytes.


def succeed(event: CloudFormationCustomResourceEvent, resource_id: str, reason: str = "") -> None:
    _answer(event, "SUCCESS", resource_id, reason)


def fail(event: CloudFormationCustomResourceEvent, reason: str) -> None:
    _answer(event, "FAILED", event.get("PhysicalResourceId") or "none", reason)


def _answer(
    event: CloudFormationCustomResourceEvent,
    status: Literal["SUCCESS", "FAILED"],
    resource_id: str,
    reason: str,
) -> None:
    body = {
        "Status": status,
        "Reason": reason[:MAX_REASON],
        "PhysicalResourceId": resource_id,
        "StackId": event.stack_id,
        "RequestId": event.request_id,
        "LogicalResourceId": event.logical_resource_id,
    }
    try:
        reply = urllib3.request(
            "PUT",
            event.response_url,
            body=json.dumps(body).encode(),
            headers={"Content-Type": ""},  # The URL is signed for an empty content type.
            timeout=5,
            retries=urllib3.Retry(3, backoff_factor=0.5, status_forcelist=[500, 502, 503, 504]),
        )
    except urllib3.exceptions.HTTPError as error:
        # The error's own text is left out, because it contains the signed URL.
        raise SluiceError(f"Could not answer CloudFormation: {type(error).__name__}") from None
    if reply.status >= 300:
        raise SluiceError(f"CloudFormation refused the answer with status {reply.status}")
