"""Masks text from a job or an API's answer before it reaches a notice, a log or a terminal.

Credentials and personal data are found by the field names beside them (names.py) and by their
format (patterns.py), also when they are escaped (escapes.py). A person's name in free text cannot
be recognised. A dead letter holds its whole job anyway, so its cause loses only the credentials.
"""

from sluice.masking.bodies import masked_body
from sluice.masking.text import (
    masked_error,
    masked_lines,
    masked_text,
    shortened,
    without_credentials,
)

__all__ = [
    "masked_body",
    "masked_error",
    "masked_lines",
    "masked_text",
    "shortened",
    "without_credentials",
]
