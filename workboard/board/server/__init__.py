"""The private server: real Postgres from the machine's own binaries, kept in the state folder."""

from workboard.board import location
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.settings import Settings


def revive(settings: Settings, *, unless_stopped: bool = False) -> bool:
    """Bring the recorded private server back after a reboot or a crash. False if the board is some other server.

    With `unless_stopped`, one that `db stop` has stopped stays so.
    """
    if not location.is_private(settings):
        return False
    from workboard.board.server.private import PrivateServer

    server = PrivateServer(settings.home)
    try:
        with server.lock():
            if unless_stopped and server.stop_note.exists():
                raise UnavailableError("board_stopped", "the board was stopped", "Start it: workboard db start")
            server.start()
    except InvalidError as error:
        # As from an agent's sandbox, which may shut out both the socket and the state folder.
        message = f"can't reach the private server, or restart it: {error.message}"
        raise UnavailableError("board_down", message, "Check it: workboard db status") from None
    return True
