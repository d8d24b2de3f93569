"""The failure signature of a cause: its text, with a placeholder for each part that varies.

Stored groups of letters and an upload's counts of causes are keyed by it, so any change to the
patterns here would split them.
"""

import re

COMPARED_LENGTH = 300
BEFORE_STATUS = r"(?:status(?:_?code)?|http(?:error|/1\.1)?|\bcode|\berror)[\s:=('\"]{1,4}"
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

# A word with a digit in it is taken for an id, a number or a time, unless it is an HTTP status.
# An unbounded run is tried only at the start of a word, which keeps the time linear.
_UUID_WORD = rf"(?i:\b{UUID}\b)"
_VARYING = re.compile(
    r"(?P<leading_status>^[1-5]\d\d (?=[A-Z]))"
    rf"|(?:(?P<status>(?i:{BEFORE_STATUS}[1-5]\d\d\b))|{_UUID_WORD})(?P<email>\S{{1,300}}@\S+)?"
    r"|\b\w++://\S+|(?<!\S)\S+@\S+|(?<![\w./-])[\w./-]*\d[\w./-]*|\b[a-f]{6,}+\b"
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M)\b"
)
# A quoted word is taken for a value, unless the word before it shows that it is a name in the code.
_QUOTED = re.compile(
    r"(?P<kept>(?:attribute|field|key|column|property|argument|named|type|reading|:) ?)?"
    r"(?<![\w{])(['\"])[\w-]{1,80}\2(?![\w:])"
)


def pattern_of(cause: str) -> str:
    text = _QUOTED.sub(lambda found: found[0] if found["kept"] else "\0", " ".join(cause.split()))
    return re.sub(r"\0(?:\W*\0)+", "\0", _VARYING.sub(_placeholder, text))[:COMPARED_LENGTH]


def _placeholder(found: re.Match[str]) -> str:
    status = found["leading_status"] or found["status"] or ""
    return status if status and not found["email"] else f"{status}\0"
