"""Amounts of memory as people write them: 512M, 4G, 1.5GiB. Units are powers of 1024, as in systemd."""

import re

from workboard.core.errors import InvalidError

_UNITS = "kmgt"


def parse_size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,6})?) ?(?:([kmgt])(?:i?b|i)?|b?)", text.strip().lower())
    if not found:
        raise InvalidError("bad_size", f"{text[:40]!r} is not a size", "Write it like 512M or 4G.")
    power = _UNITS.index(found[2]) + 1 if found[2] else 0
    return int(float(found[1]) * 1024**power)


def format_size(count: int) -> str:
    for power in range(len(_UNITS), 0, -1):
        if count >= 1024**power:
            return f"{round(count / 1024**power, 1):g}{_UNITS[power - 1].upper()}"
    return f"{count}B"
