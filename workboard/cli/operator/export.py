import os
import sys

from workboard.cli.frame import commands, session
from workboard.core.errors import UnavailableError
from workboard.workflows.transfer.exporting import export_board

app = commands()


@app.command()
def export() -> None:
    """Write every row, with its notes, links and history, as JSON Lines. `workboard import` restores them."""
    try:
        sys.stdout.writelines(f"{line}\n" for line in export_board(session()))
        sys.stdout.flush()
    except OSError as error:
        # What is still buffered would fail again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UnavailableError("cut_short", f"the export is incomplete: {error.strerror}") from None
