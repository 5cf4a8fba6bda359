"""Read a text file as editors, shells and spreadsheets save it."""

import codecs
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from workboard.core.errors import InvalidError

MAX_FILE_BYTES = 1_000_000_000

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_WIDE = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "UTF-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "UTF-16"),
)
_BINARY = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"SQLite format": "a SQLite database",
}


def unreadable(where: str, why: str, hint: str = "Mend or remove that line.") -> InvalidError:
    return InvalidError("bad_import", f"{where}: {why}", f"Nothing was imported. {hint}")


@dataclass(frozen=True)
class TextFile:
    """Its lines end in a bare newline. Bytes that were not UTF-8 are still there, as lone surrogates."""

    name: str
    text: str

    def where(self, line: int) -> str:
        return f"{self.name} line {line}"

    def where_at(self, offset: int) -> str:
        return self.where(self.text.count("\n", 0, offset) + 1)

    @property
    def is_utf8(self) -> bool:
        return self.text.isascii() or not _NOT_UTF8.search(self.text)

    def require_text(self) -> None:
        if not self.text.isascii() and (found := _NOT_UTF8.search(self.text)):
            raise unreadable(self.where_at(found.start()), "the line is not valid UTF-8", "Save the file as UTF-8.")
        if (offset := self.text.find("\0")) >= 0:
            hint = "Is the file binary? Save it as UTF-8 text."
            raise unreadable(self.where_at(offset), "the line has a NUL byte", hint)

    def as_windows_1252(self) -> Self:
        """Unchanged if it can't be that, or if some of it is UTF-8, which would be garbled."""
        if re.search("[^\0-\x7f\udc80-\udcff]", self.text):
            return self
        try:
            return replace(self, text=self.text.encode(errors="surrogateescape").decode("cp1252"))
        except UnicodeDecodeError:
            return self


def read_text(path: Path, name: str | None = None) -> TextFile:
    """Reads the path once, so it may be a pipe."""
    name = (name or path.name).encode(errors="replace").decode()
    data = _read_bytes(path)
    for magic, what in _BINARY.items():
        if data.startswith(magic):
            raise unreadable(name, f"the file is {what}, not text", "Unpack it, or save it as CSV or JSON.")
    encoding = _wide_encoding(data)
    try:
        text = data.decode(encoding) if encoding else data.decode("utf-8-sig", "surrogateescape")
    except UnicodeDecodeError:
        raise unreadable(name, f"the file is not valid {encoding}", "Save it as UTF-8.") from None
    if "\r" in text:
        text = re.sub("\r\r?\n|\r", "\n", text)
    # Files that were joined with `cat` have a byte order mark at each seam, and DOS tools end one with Ctrl-Z.
    return TextFile(name, text.replace("\n\ufeff", "\n").lstrip("\ufeff").removesuffix("\x1a"))


def _read_bytes(path: Path) -> bytearray:
    too_large = unreadable(str(path), f"the file is over the limit of {MAX_FILE_BYTES:,} bytes", "Split it.")
    data = bytearray()
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                data += chunk
                if len(data) > MAX_FILE_BYTES:
                    raise too_large
    except OSError as error:
        raise unreadable(str(path), error.strerror or "can't be read", "Check the path.") from None
    return data


def _wide_encoding(data: bytearray) -> str | None:
    for marks, encoding in _WIDE:
        if data.startswith(marks):
            return encoding
    # Without a mark, UTF-16 shows by the zero half of each ASCII character.
    zeros = [byte == 0 for byte in data[:4]]
    if zeros == [False, True, False, True]:
        return "UTF-16-LE"
    return "UTF-16-BE" if zeros == [True, False, True, False] else None
