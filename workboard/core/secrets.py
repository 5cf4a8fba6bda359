"""Keeping credentials out of text that is shown, logged or put on the board."""

import re
from collections.abc import Iterable

MASK = "***"

# The user's name goes too: a token is often given in its place.
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


def masked(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these secrets, and without the user and password of any URL."""
    for secret in filter(None, secrets):
        text = text.replace(secret, MASK)
    return _URL_CREDENTIALS.sub(f"{MASK}@", text)
