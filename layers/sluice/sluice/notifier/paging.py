"""Gives each incident its own alert on a paging service, so that its resolution closes that one.

An alert's name is made from its number and the incident's key, so any instance can close it.
"""

import hashlib
from urllib.parse import quote

import requests
from apprise import NotifyBase
from apprise.plugins import jira, opsgenie
from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction
from apprise.plugins.splunk import NotifySplunk, SplunkAction

from sluice.notifier.posts import Post

MAX_NOTE = 25_000  # Opsgenie's limit.

AlertApi = opsgenie.NotifyOpsgenie | jira.NotifyJira
"""Jira Service Management has taken over Opsgenie's API."""
Pager = NotifyPagerDuty | NotifySplunk | AlertApi


def name_alert(channel: NotifyBase, post: Post, number: int) -> None:
    key = _key(post, number)
    if isinstance(channel, NotifyPagerDuty):
        channel.dedup = key if key == post.incident else _name(post.incident, key)
        channel.action = PagerDutyAction.MAP
    elif isinstance(channel, NotifySplunk):
        channel.entity_id = _name(channel.entity_id, key)
        if post.is_resolved:
            channel.action = SplunkAction.RESOLVE
    elif isinstance(channel, AlertApi):
        channel.alias = _name(channel.alias or "sluice", key)
        # All responders must go in one request. A second one with the same alias would be
        # dropped as a duplicate, and would alert nobody.
        channel.batch_size = channel.default_batch_size


def close_alert(channel: AlertApi, post: Post) -> bool:
    """Calls the service directly, because Apprise can close only an alert that it remembers.

    If Apprise remembers none, it does nothing and reports success.
    """
    is_jira = isinstance(channel, jira.NotifyJira)
    regions = jira.JIRA_API_LOOKUP if is_jira else opsgenie.OPSGENIE_API_LOOKUP
    alias = quote(channel.alias, safe="")
    try:
        reply = requests.post(
            f"{regions[str(channel.region_name)]}/{alias}/close",
            params={"identifierType": "alias"},
            headers={"Authorization": f"GenieKey {channel.apikey}"},
            json={"source": "Sluice", "note": post.text[:MAX_NOTE]},
            timeout=channel.request_timeout,
            verify=channel.verify_certificate,
            allow_redirects=False,
        )
    except requests.RequestException:
        return False
    return reply.status_code in (200, 202)


def _key(post: Post, number: int) -> str:
    if not post.can_be_resolved:
        return "\n".join([post.incident, post.id, post.title, post.text])
    return f"{post.incident}\n{number}" if number else post.incident


def _name(prefix: str, key: str) -> str:
    """The key is hashed, because it can be long and contains slashes."""
    return f"{prefix[:200]}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
