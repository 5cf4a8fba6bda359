"""Read a text file as editors, shells and spreadsheets save it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from workboard.core.errors import InvalidError
from workboard.core.text import NotTextError, decode

MAX_FILE_BYTES = 1_000_000_000
MAX_RECORDS = 1_000_000

_SIGNATURE_BYTES = 16
_BINARY = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"SQLite format": "a SQLite database",
}


def unreadable(where: str, why: str, hint: str = "Mend or remove that line.") -> InvalidError:
    return InvalidError("bad_import", f"{where}: {why}", f"Nothing was imported. {hint}")


def check_count(where: str, records: int) -> None:
    if records > MAX_RECORDS:
        raise unreadable(where, f"there are more records than the limit of {MAX_RECORDS:,}", "Split them.")


@dataclass(frozen=True)
class TextFile:
    """A file's text, whose lines end in a bare newline. `data` is UTF-8, as a str could take four times the memory."""

    name: str
    data: bytes
    was_windows_1252: bool = False

    def where(self, line: int) -> str:
        return f"{self.name} line {line}"

    @property
    def last_line(self) -> int:
        return self.data.count(b"\n") + (not self.data.endswith(b"\n"))

    def text(self) -> str:
        return self.data.decode()

    def lines(self) -> Iterator[str]:
        return map(bytes.decode, io.BytesIO(self.data))


def read_text(path: Path, name: str | None = None, *, may_be_csv: bool = False) -> TextFile:
    """Read a file. The path is read once, so it may be a pipe."""
    name = (name or path.name).encode(errors="replace").decode()
    data = _read_bytes(path, name)
    try:
        # Excel saves CSV as Windows-1252. A file that is partly UTF-8 is damaged, and would be garbled.
        text, encoding = decode(data, windows_1252=may_be_csv and data.decode(errors="ignore").isascii())
    except NotTextError as error:
        raise unreadable(f"{name} line {error.line}", str(error), "Is it a text file?") from None
    # Files that were joined with `cat` have a byte order mark at each seam, and DOS tools end one with Ctrl-Z.
    return TextFile(name, text.replace("\n\ufeff", "\n").removesuffix("\x1a").encode(), encoding == "cp1252")


def _read_bytes(path: Path, name: str) -> bytes:
    data = io.BytesIO()
    try:
        _check_size(name, path.stat().st_size)
        with path.open("rb") as file:
            _check_signature(name, start := file.read(_SIGNATURE_BYTES))
            data.write(start)
            while chunk := file.read(1 << 20):
                data.write(chunk)
                _check_size(name, data.tell())
    except OSError as error:
        raise unreadable(str(path), error.strerror or "can't be read", "Check the path.") from None
    return data.getvalue()


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise unreadable(name, f"the file is over the limit of {MAX_FILE_BYTES:,} bytes", "Split it.")


def _check_signature(name: str, start: bytes) -> None:
    for magic, what in _BINARY.items():
        if start.startswith(magic):
            raise unreadable(name, f"the file is {what}, not text", "Unpack it, or save it as CSV or JSON.")
    if 0 in start and 0xFF not in start[:4]:  # the byte order marks of UTF-16 and UTF-32 all have that byte
        why = "the file has a NUL byte, so it is not text, or is UTF-16 without a byte order mark"
        raise unreadable(name, why, "Save it as UTF-8.")
