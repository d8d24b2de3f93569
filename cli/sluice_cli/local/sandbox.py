"""An environment from which no AWS library can find a real account."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

REGION = "us-east-1"


def sealed_settings(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAM_CLI_TELEMETRY": "0",
    }


def sealed(environment: Mapping[str, str], endpoint: str) -> dict[str, str]:
    """A copy of the environment in which every AWS setting leads to `endpoint`."""
    kept = {
        name: value
        for name, value in environment.items()
        if not name.upper().startswith(("AWS_", "BOTO", "SAM_"))
    }
    # Proxy settings are kept, because `sam build` may need them to fetch the layer's wheels.
    others = environment.get("no_proxy") or environment.get("NO_PROXY", "")
    direct = "*" if others == "*" else f"127.0.0.1,localhost,{others}".rstrip(",")
    return {**kept, "NO_PROXY": direct, "no_proxy": direct, **sealed_settings(endpoint)}


def local_endpoint(environment: Mapping[str, str]) -> str | None:
    """The emulator's URL, if the shell has been pointed at a local stack."""
    endpoint = environment.get("AWS_ENDPOINT_URL", "")
    return endpoint if urlsplit(endpoint).hostname in ("127.0.0.1", "localhost") else None
