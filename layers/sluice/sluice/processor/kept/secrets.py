"""Takes Sluice's own credentials out of an answer.

An answer is the user's data, so far less is masked than in a cause. A setting such as
`country=Germany` must not be replaced wherever the answer says Germany.
"""

import html
import json
import re
from collections.abc import Collection, Iterable, Mapping
from urllib.parse import quote, quote_plus

from sluice.masking.names import CREDENTIAL
from sluice.masking.text import SECRET_MASK

SHORTEST_SECRET = 8  # A shorter one would be found in ordinary text.
_USEFUL_HEADER = re.compile(
    r"content-(?:type|disposition|language)|etag|last-modified|link|(?:.*-)?(?:location|id|requestid)"
)


def spellings(secrets: Iterable[str]) -> list[bytes]:
    """As they are in text, JSON, a URL or HTML. The longest come first, as one may hold another."""
    found: set[str] = set()
    for secret in (each for each in secrets if len(each) >= SHORTEST_SECRET):
        in_json = json.dumps(secret)[1:-1]
        found |= {secret, quote(secret), quote(secret, safe=""), quote_plus(secret)}
        found |= {in_json, in_json.replace("/", "\\/"), html.escape(secret)}
        found |= {
            json.dumps(secret, ensure_ascii=False)[1:-1],
            re.sub("[<>&]", lambda mark: f"\\u{ord(mark[0]):04x}", in_json),  # As Go writes it.
            re.sub("[<>&'=]", lambda mark: f"\\u{ord(mark[0]):04x}", in_json),  # As Gson does.
            re.sub("[<>&'+]", lambda mark: f"\\u{ord(mark[0]):04X}", in_json),  # As .NET does.
        }
    return sorted((each.encode() for each in found), key=len, reverse=True)


def without(secrets: Collection[bytes], content: bytes) -> bytes:
    for secret in secrets:
        content = content.replace(secret, SECRET_MASK.encode())
    return content


def useful_headers(headers: Mapping[str, str], secrets: Collection[bytes]) -> dict[str, str]:
    return {
        name: without(secrets, value.encode()).decode()
        for name, value in headers.items()
        if _USEFUL_HEADER.fullmatch(name) and not CREDENTIAL.search(name)
    }
