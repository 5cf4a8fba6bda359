"""The private server: real Postgres from the machine's own binaries, kept in the state folder."""

from workboard.board import location
from workboard.core.settings import Settings


def revive(settings: Settings) -> bool:
    """Bring the recorded private server back after a reboot or a crash. False if the board is some other server."""
    if not location.is_private(settings):
        return False
    from workboard.board.server.private import PrivateServer

    server = PrivateServer(settings.home)
    with server.lock():
        server.start()
    return True
