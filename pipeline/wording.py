"""Reading names and numbers as people type them."""

import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches


def decoded(content: bytes) -> str:
    """By its byte-order mark, else as UTF-8, else as Excel's Western code page."""
    from bs4.dammit import UnicodeDammit  # slow to load, and most commands read no text

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def as_key(name: str) -> str:
    """`Ray address`, `ray-address` and `--ray_address` are one name."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold()).strip("_")


def as_number(text: str) -> float:
    """With a decimal point or a decimal comma."""
    try:
        return float(
            unicodedata.normalize("NFKC", text).replace(",", ".").replace("\N{MINUS SIGN}", "-")
        )
    except ValueError:
        raise ValueError(f"'{text}' is not a number") from None


def suggestion(name: str, known: Collection[str]) -> str:
    """To end a message with."""
    close = get_close_matches(name, known, 1)
    return f"; did you mean {close[0]}?" if close else f"; there are {', '.join(known)}"


def as_seconds(text: str) -> float:
    """`90`, `1:30`, `0:01:30.5` or `1m30s`."""
    number = r"(\d+(?:[.,]\d+)?)"
    forms = (
        rf"(?:(?:{number}:)?{number}:)?{number}",
        rf"(?:{number}h)?(?:{number}m(?:in)?)?(?:{number}s)?",
    )
    for form in forms:
        if text.strip() and (match := re.fullmatch(form, text.lower().replace(" ", ""))):
            hours, minutes, seconds = map(as_number, match.groups("0"))
            return 3600 * hours + 60 * minutes + seconds
    raise ValueError(f"'{text}' is no time; give seconds, or hours:minutes:seconds")
