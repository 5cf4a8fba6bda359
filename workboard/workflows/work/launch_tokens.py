"""The instance token of an agent that workboard launched. It names the agent's process."""

from workboard.adapters.host.processes import Process

LAUNCHED = "launched:"


def launch_token(process: Process) -> str:
    """Make the token of a launcher that is about to become the agent."""
    return LAUNCHED + process.reference


def launched_process(token: str) -> str:
    """Give the reference of the process that a launcher's token names."""
    return token.removeprefix(LAUNCHED)
