"""Rejections, such as a 404 or a 422. One is about its job, once the URL and credentials work."""

import hashlib

from attrs import astuple, evolve, frozen

from sluice.jobs.job import Failure
from sluice.processor.settings import Settings

WRONG_URL_STATUSES = {404, 405, 410}
# Some APIs answer a bad key with a 400, but a few bad jobs are the likelier cause.
IDENTICAL_TO_SUSPECT_CREDENTIALS = 25
REJECTIONS_TO_WARN = 100
UNKNOWN = "unknown"
"""A call has succeeded, but it was made by a release that stored no fingerprints."""


@frozen
class Rejections:
    in_a_row: int = 0
    signature: str = ""
    """The failure signature of the latest rejection."""
    identical_in_a_row: int = 0
    working_url: str = ""
    working_credentials: str = ""
    """These two are fingerprints of the settings with which a call last succeeded."""


def after_success(settings: Settings) -> Rejections:
    url, credentials = _fingerprints(settings)
    return Rejections(working_url=url, working_credentials=credentials)


def after_failure(rejections: Rejections, failure: Failure) -> Rejections:
    if not failure.likeness or failure.is_transient:
        return rejections
    return evolve(
        rejections,
        in_a_row=rejections.in_a_row + 1,
        signature=failure.likeness,
        identical_in_a_row=_identical_before(rejections, failure) + 1,
    )


def points_to_settings(
    rejections: Rejections, failure: Failure, settings: Settings, *, is_fifo: bool
) -> bool:
    """Whether a rejection suggests that the URL or the credentials are wrong."""
    url, credentials = _fingerprints(settings)
    is_same_url = rejections.working_url == url
    have_worked = is_same_url and rejections.working_credentials == credentials
    is_inside_a_2xx = failure.status is not None and failure.status < 300
    if have_worked or rejections.working_url == UNKNOWN or is_inside_a_2xx:
        return False
    # On FIFO, one missing record would otherwise block its group after each rotation of a key.
    if failure.status in WRONG_URL_STATUSES and not (is_fifo and is_same_url):
        return True
    return _identical_before(rejections, failure) >= IDENTICAL_TO_SUSPECT_CREDENTIALS


def _identical_before(rejections: Rejections, failure: Failure) -> int:
    return rejections.identical_in_a_row if failure.likeness == rejections.signature else 0


def _fingerprints(settings: Settings) -> list[str]:
    """They are too short to help anyone who tries to guess a secret."""
    credentials = settings.headers, settings.auth and astuple(settings.auth)
    return [hashlib.sha256(repr(v).encode()).hexdigest()[:4] for v in (settings.url, credentials)]
