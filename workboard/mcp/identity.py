"""Make the server the same instance as the commands in its agent's shell.

Both descend from the agent and get its token, so they agree, except where Codex hides the agent from its commands.
Those go by their conversation, which Codex tells a server with each call.
"""

from collections.abc import Mapping

from workboard.core.settings import Settings
from workboard.workflows.work.identity import conversation_token


def caller_settings(settings: Settings, meta: Mapping[str, object]) -> Settings:
    conversation = meta.get("threadId")
    if settings.instance or not isinstance(conversation, str) or not _hides_the_agent(meta):
        return settings
    return settings._replace(instance=conversation_token(conversation))


def _hides_the_agent(meta: Mapping[str, object]) -> bool:
    """Only Linux's sandbox gives a command a process table of its own."""
    turn = meta.get("x-codex-turn-metadata")
    return isinstance(turn, Mapping) and turn.get("sandbox") == "seccomp"
