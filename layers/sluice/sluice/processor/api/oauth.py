"""The two messages of OAuth2's client credentials grant."""

import re
from contextlib import suppress
from urllib.parse import urlencode

from sluice.jobs.job import Response, Retry
from sluice.processor.api.credentials import OAuth2, Token, client_authorization
from sluice.processor.api.exchange import Request

ASSUMED_LIFE = 3600.0
RENEW_AT_SHARE = 0.9


def token_request(auth: OAuth2) -> Request:
    form = {"grant_type": "client_credentials", "scope": auth.scope, "audience": auth.audience}
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    if auth.send_as == "form":
        form |= {"client_id": auth.client_id, "client_secret": auth.client_secret}
    else:
        headers["Authorization"] = client_authorization(auth)
    body = urlencode({name: value for name, value in form.items() if value})
    return Request("POST", auth.token_url, headers, body.encode())


def read_token(response: Response, now: float) -> Token:
    """No job is to blame if this fails, so it is always worth another try."""
    error = ""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        fields = response.json()
        # Only the error is quoted: anything else in the answer could be a token.
        error = f" ({fields['error']})" if fields.get("error") else ""
        if 200 <= response.status < 300 and re.fullmatch(r"[!-~]+", fields["access_token"]):
            life = float(fields.get("expires_in") or ASSUMED_LIFE)
            return Token(fields["access_token"], now + life * RENEW_AT_SHARE)
    reason = f"The token endpoint gave no token: HTTP {response.status}{error}"
    raise Retry(reason, code="token", status=response.status)
