"""This machine's available memory and pressure stall figure."""

import re
from pathlib import Path

import psutil

from workboard.core.errors import UnavailableError
from workboard.core.pressure import HostMemory

MEMINFO = Path("/proc/meminfo")
PRESSURE = Path("/proc/pressure/memory")
_MAX_BYTES = 64 * 1024


def read_memory(meminfo: Path | None = None, pressure: Path | None = None) -> HostMemory:
    """Measure the machine. Linux's own files may be absent, but a file that the caller names must be there."""
    if meminfo or MEMINFO.exists():
        total, available = _read_meminfo(meminfo or MEMINFO)
    else:
        try:
            figures = psutil.virtual_memory()
        except (RuntimeError, OSError) as error:  # as on a macOS that is newer than psutil
            raise UnavailableError("host", f"psutil can't read it, and may need upgrading: {error}") from None
        total, available = figures.total, figures.available
    try:
        return HostMemory(total, available, _read_stall(pressure or PRESSURE))
    except UnavailableError:
        if pressure:
            raise
        return HostMemory(total, available)  # a kernel booted with psi=0 may list the file and refuse to read it


def _read_meminfo(path: Path) -> tuple[int, int]:
    fields = dict(re.findall(r"^\s*(MemTotal|MemAvailable):\s*([0-9]{1,15})\s*kB", _text(path), re.MULTILINE))
    if len(fields) < 2 or not int(fields["MemTotal"]):
        raise UnavailableError("host", f"{path} lacks a line like `MemTotal: 8000 kB` or `MemAvailable: 4000 kB`")
    return int(fields["MemTotal"]) * 1024, int(fields["MemAvailable"]) * 1024


def _read_stall(path: Path) -> float:
    found = re.search(r"^\s*some\s+avg10=([0-9]{1,3}(?:\.[0-9]+)?)(?!\S)", _text(path), re.MULTILINE)
    if not found:
        raise UnavailableError("host", f"{path} lacks a line that starts like `some avg10=0.00`")
    return float(found[1])


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file.read(_MAX_BYTES).decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise UnavailableError("host", f"can't read {path}: {error.strerror}") from None
