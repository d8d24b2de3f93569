"""moto, with one thread at a time in its queues and tables, as each of AWS's requests is atomic.

Otherwise two deletes can bring a message back, and a transaction can copy a table as it changes.
"""

from contextlib import ExitStack, contextmanager
from threading import Lock
from unittest.mock import patch

from moto import mock_aws
from moto.dynamodb.responses import DynamoHandler
from moto.sqs.models import SQSBackend


@contextmanager
def locked_moto(config=None):
    lock = Lock()
    with mock_aws(config=config), ExitStack() as undo:
        for name in ("receive_message", "delete_message", "change_message_visibility"):
            locked = _holding(lock, getattr(SQSBackend, name))
            undo.enter_context(patch.object(SQSBackend, name, locked))
        locked = _holding(Lock(), DynamoHandler.call_action)
        undo.enter_context(patch.object(DynamoHandler, "call_action", locked))
        yield


def _holding(lock, method):
    def locked(*args, **kwargs):
        with lock:
            return method(*args, **kwargs)

    return locked
