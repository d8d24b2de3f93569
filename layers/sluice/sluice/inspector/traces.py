"""Reads stack traces."""


def as_text(value: object) -> str:
    if isinstance(value, list):
        value = "\n".join(each.rstrip("\n") for each in value if isinstance(each, str))
    return value[-16_000:] if isinstance(value, str) else ""


def split(text: str) -> tuple[str, str]:
    return text, ""


def innermost_frame(trace: str) -> str:
    return ""
