"""Limits the number of groups.

If every letter has a different cause, every letter would start a group. So beyond MAX_GROUPS, a
letter with a new cause joins an overflow group, which holds many causes from one source.
"""

import hashlib
import json
from collections.abc import Collection

from attrs import evolve

from sluice.inspector import grouping, policy
from sluice.inspector.interpret import Letter
from sluice.inspector.rules import Rule
from sluice.inspector.scope import Scope
from sluice.inspector.settings import Settings
from sluice.inspector.state import MIXED, OVERFLOW_PATTERN, Signature

MAX_GROUPS = 500
# Every letter can have a different source too, so overflow groups have limits of their own. Letters
# that are not retried stop at the lower limit, which leaves room for those that are.
MAX_OVERFLOW_GROUPS, MAX_RETRYABLE_OVERFLOW_GROUPS = 100, 500


def signature_for(
    letter: Letter, existing: Collection[str], settings: Settings, scope: Scope
) -> Signature:
    """The group that the letter joins. `existing` has the ids of the groups that hold letters."""
    own = letter.signature
    if own.id in existing or len(existing) < MAX_GROUPS:
        return own
    alone = grouping.new_group(own, letter.message, letter.envelope)
    # A letter must not lose its retries because other letters have used up the groups.
    if own.is_transient or policy.decide(alone, settings, scope).is_retried:
        shared, limit = (
            _retryable(own, policy.rule_for(alone, settings)),
            MAX_RETRYABLE_OVERFLOW_GROUPS,
        )
    else:
        shared, limit = _mixed(own.queue, own.source), MAX_OVERFLOW_GROUPS
    if shared.id in existing or len(existing) < MAX_GROUPS + limit:
        return shared
    return _mixed(own.queue, own.queue)


def _mixed(queue: str, source: str) -> Signature:
    return Signature(queue, MIXED, source, "")


def _retryable(signature: Signature, rule: Rule | None) -> Signature:
    """The letters of this group share everything that `policy.decide` depends on."""
    terms = json.dumps(rule and [rule.retry, rule.cause, rule.source, rule.to])
    pattern = OVERFLOW_PATTERN + hashlib.sha256(terms.encode()).hexdigest()[:16]
    return evolve(signature, pattern=pattern)
