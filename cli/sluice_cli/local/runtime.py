"""Calls `handler.handler` once, as Lambda would.

This runs as a child process. Logs go to standard error, and the result to standard output.
"""

import importlib
import json
import sys
import time
import uuid
from contextlib import redirect_stdout
from types import SimpleNamespace


def main(function: str, seconds: str) -> None:
    deadline = time.time() + float(seconds)
    context = SimpleNamespace(
        function_name=function,
        memory_limit_in_mb=0,
        invoked_function_arn=f"arn:aws:lambda:us-east-1:000000000000:function:{function}",
        aws_request_id=str(uuid.uuid4()),
        get_remaining_time_in_millis=lambda: int((deadline - time.time()) * 1000),
    )
    with redirect_stdout(sys.stderr):
        result = importlib.import_module("handler").handler(json.load(sys.stdin), context)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
