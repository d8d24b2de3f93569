"""Rejections, such as a 404 or a 422. One is about its job, once the URL and credentials work."""

from attrs import evolve, frozen

ANY_FINGERPRINT = "any"
WRONG_URL_STATUSES = {404, 405, 410}
# Some APIs answer a bad key with a 400, but a few bad jobs are the likelier cause.
REJECTIONS_TO_SUSPECT_CREDENTIALS = 25
REJECTIONS_TO_WARN = 100


@frozen
class Rejections:
    in_a_row: int = 0
    worked_with: str = ""
    """The fingerprint of the URL and credentials of the latest successful call."""


def after_success(fingerprint: str) -> Rejections:
    return Rejections(worked_with=fingerprint)


def after_rejection(rejections: Rejections) -> Rejections:
    return evolve(rejections, in_a_row=rejections.in_a_row + 1)


def points_to_settings(rejections: Rejections, status: int | None, fingerprint: str) -> bool:
    """Whether a rejection suggests that the URL or the credentials are wrong."""
    is_inside_a_2xx = status is not None and status < 300
    if is_inside_a_2xx or rejections.worked_with in (fingerprint, ANY_FINGERPRINT):
        return False
    return status in WRONG_URL_STATUSES or rejections.in_a_row >= REJECTIONS_TO_SUSPECT_CREDENTIALS
