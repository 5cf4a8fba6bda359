from datetime import UTC, datetime

import psutil
import pytest

from tests.support.jobs import PressureFiles
from workboard.adapters.host import memory
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.pressure import Pressure
from workboard.core.roster.model import MemoryPolicy
from workboard.core.units import format_size, parse_size


@pytest.mark.parametrize(
    ("available", "stall", "level"),
    [(15, 10, "normal"), (14, 0, "loaded"), (80, 10.5, "loaded"), (6, 0, "critical"), (80, 31, "critical")],
)
def test_either_figure_can_raise_the_level(tmp_path, available, stall, level):
    files = PressureFiles(tmp_path)
    files.set(available, stall)
    pressure = Pressure.judge(memory.read_memory(files.meminfo, files.pressure), MemoryPolicy(), datetime.now(UTC))
    assert (pressure.level, pressure.refusal() is None) == (level, level == "normal")


def test_psutil_stands_in_where_linuxs_files_are_absent(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "MEMINFO", tmp_path / "absent")
    monkeypatch.setattr(memory, "PRESSURE", tmp_path / "absent")
    found = memory.read_memory()
    assert (found.total_bytes, found.stall_percent) == (psutil.virtual_memory().total, None)


@pytest.mark.parametrize("name", ["meminfo", "pressure"])
@pytest.mark.parametrize("text", [None, "", "MemTotal: 0 kB\nMemAvailable: 0 kB\nsome avg10=45,5"])
def test_a_named_file_that_cant_be_read_is_not_taken_for_calm(tmp_path, name, text):
    files = PressureFiles(tmp_path)
    (tmp_path / name).unlink()
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(UnavailableError, match=str(tmp_path / name)):
        memory.read_memory(files.meminfo, files.pressure)


@pytest.mark.parametrize("text", ["1.5G", "1536m", "1.5 GiB", "1.5Gi", "1536MB", "1610612736"])
def test_sizes_are_read_in_powers_of_1024(text):
    assert format_size(parse_size(text)) == "1.5G"


@pytest.mark.parametrize("text", ["", "G", "-1G", "1,5G", "lots", "1e9", "9" * 99])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(InvalidError):
        parse_size(text)


def test_memory_that_psutil_cannot_read_is_unavailable_and_no_crash(tmp_path, monkeypatch):
    def as_on_macos():
        raise RuntimeError("host_statistics64(HOST_VM_INFO64) syscall failed")

    monkeypatch.setattr(memory, "MEMINFO", tmp_path / "absent")
    monkeypatch.setattr(psutil, "virtual_memory", as_on_macos)
    with pytest.raises(UnavailableError, match="host_statistics64"):
        memory.read_memory()
