"""Users' text: how it is read from a file, how much of it the board takes, and how it stays inert on a terminal."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from workboard.core.errors import InvalidError

MAX_TITLE = 500
MAX_BRIEF = 1_000_000
MAX_NOTE = 200_000
MAX_LABEL = 200
MAX_PATH = 1_000
MAX_SEARCH = 1_000
MAX_LIST = 1_000
MASK = "***"

# The user's name goes too: a token is often given in its place.
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_SECRET_NAME = r"token|secret|passw(?:or)?d|credential|api[_-]?key|access[_-]?key|private[_-]?key"
_SECRET_VALUE = (
    rf"""((?:{_SECRET_NAME})\w{{0,40}}["']?(?:=|: ?)|--[\w-]{{0,40}}(?:{_SECRET_NAME}) +|authorization: ?(?:\w+ )?"""
    r"""|bearer |\b(?:gh[pousr]_|github_pat_|glpat-|sk-|xox[a-z]-)(?=[\w-]{16}))(?:"[^"]*"|'[^']*'|[^\s"']+)"""
)
# Keys that are known by their first letters, and a JSON web token.
_KNOWN_KEY = (
    r"\b(AIza|ya29\.|pypi-|(?:npm|hf|[sr]k_live|[sr]k_test)_(?=[A-Za-z0-9]{20})|A[KS]IA(?=[A-Z0-9]{16}\b)"
    r"|eyJ(?=[\w-]{1,500}\.eyJ))[\w.-]{16,}"
)
# As files have them. In a command, these could hide a part of what it runs.
_SECRET_IN_FILE = (
    rf"""((?:{_SECRET_NAME})\w{{0,40}}["']? +[=:] *(?=["'])|-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY-----)"""
    r"""(?:"[^"\n]*"|'[^'\n]*'|(?<=-)(?:[^-]|-(?!----END))*)"""
)

# Control characters other than tab and newline, the overrides that reorder text, and bytes that weren't UTF-8.
# Also more tag characters than a flag has: a person can't see them, and a model reads them as letters.
_ACTIVE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|[\U000e0000-\U000e007f]{8,}"


class Decoded(NamedTuple):
    text: str
    encoding: str


class NotTextError(ValueError):
    """A file's bytes are not text. The message says why, and `line` where."""

    def __init__(self, why: str, line: int) -> None:
        super().__init__(why)
        self.line = line


def decode(data: bytes, *, windows_1252: bool = False) -> Decoded:
    """Turn a file's bytes into text, with no byte order mark and with bare newlines.

    Reads UTF-8, and UTF-16 or UTF-32 with a mark. Nearly any bytes are valid Windows-1252, so it must be asked for.
    """
    from charset_normalizer import from_bytes  # the hook imports this module, and reads no such file

    encodings = ["utf_8", "utf_16", "utf_32", *(["cp1252"] if windows_1252 else [])]
    # A sample of one byte turns the library's statistics off, which could take valid UTF-8 for something else.
    match = from_bytes(
        data, cp_isolation=encodings, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None:
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise NotTextError("not valid UTF-8. Save the file as UTF-8", line)
    text = str(match).lstrip("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        why = "has a NUL byte, as binary files and UTF-16 without a byte order mark do. Save the file as UTF-8"
        raise NotTextError(why, text.count("\n", 0, text.index("\0")) + 1)
    return Decoded(text, match.encoding)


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
    """Check text as `checked` does, and refuse it if it is blank."""
    if not text.strip():
        raise InvalidError("bad_text", f"the {what} can't be empty")
    return checked(what, text, limit)


def storable(text: str) -> str:
    """Replace what Postgres can't store with U+FFFD, in text that can't be sent back to its writer."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def newline_of(text: str) -> str:
    """Tell how a file's lines end, so that those added to it can end alike."""
    return "\r\n" if "\r\n" in text else "\n"


def one_line(text: str) -> str:
    return " ".join(text.split())


def last_lines(text: str, count: int) -> str:
    """Put the last lines that say anything on one line, for an error message."""
    return " ".join([line.strip() for line in text.splitlines() if line.strip()][-count:])


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib  # only a mistake pays for it

    options = sorted(known)
    close = difflib.get_close_matches(word[:100].lower(), options, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Known: {some(options, 40) or 'none'}."


def uncoloured(text: str) -> str:
    """Remove the codes with which a program's output sets colours and moves the cursor."""
    return re.sub(r"\x1b\[[0-9;:?]{0,40}[A-Za-z]", "", text)


def inert(text: str) -> str:
    """Spell out whatever a terminal would obey rather than show."""
    plain = text.replace("\r\n", "\n")
    if plain.replace("\n", "").isprintable():
        return plain
    return re.sub(_ACTIVE, lambda found: found[0].encode("unicode_escape").decode(), plain)


def masked(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide these secrets, and the user and password of any URL, in text that is shown, logged or stored."""
    for secret in filter(None, secrets):
        text = text.replace(secret, MASK)
    return _URL_CREDENTIALS.sub(f"{MASK}@", text)


def secrets_in(env: Mapping[str, str]) -> list[str]:
    return [value for name, value in env.items() if re.search(_SECRET_NAME, name, re.I) and len(value) >= 8]


def masked_text(text: str, most: int, secrets: Iterable[str] = ()) -> str:
    """Inert text of `most` characters, less these secrets, this process's, and whatever it gives as one of its own."""
    shown = re.sub(_SECRET_IN_FILE, rf"\1{MASK}", _without_secrets(text, most, secrets), flags=re.I)
    return cut(inert(shown), most)


def masked_command(command: str, most: int) -> str:
    """A shell command as `masked_text` gives it, on one line."""
    return cut(inert(one_line(_without_secrets(command, most, ()))), most)


def _without_secrets(text: str, most: int, secrets: Iterable[str]) -> str:
    # Cut twice: here to bound the work, and only after masking to size, so that no half of a secret is left.
    start = masked(text[: 8 * most], [*secrets, *secrets_in(os.environ)])
    return re.sub(_KNOWN_KEY, rf"\1{MASK}", re.sub(_SECRET_VALUE, rf"\1{MASK}", start, flags=re.I))
