"""The instance token of an agent that workboard launched. It names the agent's process."""

import os

from workboard.adapters.host import processes

LAUNCHED = "launched:"


def launch_token() -> str:
    """Make a token that names the calling process, for a launcher that is about to become the agent."""
    process = processes.find(os.getpid())
    return LAUNCHED + (process.reference if process else os.urandom(8).hex())


def launched_process(token: str) -> str:
    """Give the reference of the process that a launcher's token names."""
    return token.removeprefix(LAUNCHED)
