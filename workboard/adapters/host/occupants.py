"""Which processes are inside a folder."""

from contextlib import suppress
from pathlib import Path

import psutil


def occupant(folder: Path) -> str | None:
    """A process that works in the folder or has a file open there. Other users' processes can't be seen."""
    real = folder.resolve()
    for process in psutil.process_iter():
        for paths in (_working_folder, _open_files):
            with suppress(psutil.Error, OSError):
                if any(Path(path).is_relative_to(real) for path in paths(process)):
                    return f"process {process.pid} ({process.name()})"
    return None


def _working_folder(process: psutil.Process) -> list[str]:
    return [process.cwd()]


def _open_files(process: psutil.Process) -> list[str]:
    return [file.path for file in process.open_files()]
