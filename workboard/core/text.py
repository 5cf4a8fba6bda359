"""Users' text: how much of it the board takes, and how it stays inert on a terminal."""

import codecs
import re
from collections.abc import Iterable, Sequence

from workboard.core.errors import InvalidError

MAX_TITLE = 500
MAX_BRIEF = 1_000_000
MAX_NOTE = 200_000
MAX_LABEL = 200
MAX_PATH = 1_000
MAX_SEARCH = 1_000
MAX_LIST = 1_000

# Control characters other than tab and newline, the overrides that reorder text, and bytes that weren't UTF-8.
_ACTIVE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"

_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def encoding_of(data: bytes) -> str:
    """By the byte order mark, which Windows tools write."""
    return next((name for marks, name in _MARKS if data.startswith(marks)), "utf-8")


def checked(what: str, text: str, limit: int) -> str:
    """Return text that Postgres can store, or say why it can't."""
    if len(text) > limit:
        raise InvalidError("too_long", f"the {what} has {len(text):,} characters; the limit is {limit:,}")
    if "\0" in text:
        raise InvalidError("bad_text", f"the {what} contains a NUL byte", "Is it a binary or UTF-16 file?")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidError("bad_text", f"the {what} is not valid UTF-8 at character {error.start + 1}") from None
    return text


def filled(what: str, text: str, limit: int) -> str:
    """The same, for text that must say something."""
    if not text.strip():
        raise InvalidError("bad_text", f"the {what} can't be empty")
    return checked(what, text, limit)


def storable(text: str) -> str:
    """For text that can't be sent back to its writer: what Postgres can't store becomes U+FFFD."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def one_line(text: str) -> str:
    return " ".join(text.split())


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib  # only a mistake pays for it

    options = sorted(known)
    close = difflib.get_close_matches(word[:100].lower(), options, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Known: {some(options, 40) or 'none'}."


def inert(text: str) -> str:
    """Spell out whatever a terminal would obey rather than show."""
    plain = text.replace("\r\n", "\n")
    if plain.replace("\n", "").isprintable():
        return plain
    return re.sub(_ACTIVE, lambda found: found[0].encode("unicode_escape").decode(), plain)


# Keeping credentials out of text that is shown, logged or put on the board.


MASK = "***"

# The user's name goes too: a token is often given in its place.
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


def masked(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these secrets, and without the user and password of any URL."""
    for secret in filter(None, secrets):
        text = text.replace(secret, MASK)
    return _URL_CREDENTIALS.sub(f"{MASK}@", text)
