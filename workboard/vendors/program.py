"""What workboard needs to know about an agent program that a profile can't say, and how that code is found.

The package `vendors/NAME/` subclasses `Program`, overrides what differs, and sets `PROGRAM` to an instance. The hook
imports it on every tool call, so at its top it may import only what the hook does. Each larger subject is a module of
the package, imported where it is used.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from workboard.vendors.hooks import HookCall, HookKind, HookReply

if TYPE_CHECKING:
    from workboard.core.quota import Sample
    from workboard.vendors.config_files import FileEdits
    from workboard.vendors.diagnosis import AgentStart, SettingFault
    from workboard.vendors.meter import MeterRequest
    from workboard.vendors.permissions import Grant, GrantRequest
    from workboard.vendors.transcripts import TranscriptFormat
    from workboard.vendors.trust import Trust

Table = dict[str, Any]

_FOLDER = Path(__file__).parent


class ConfigFiles(NamedTuple):
    """The files of an agent program's user that `workboard setup` edits."""

    hooks: Path
    instructions: Path
    mcp_servers: Path  # JSON, or TOML if it is named so
    sandbox: Path | None = None


class Program:
    """An agent program. The defaults describe one with the commonest hook events, and no sandbox or meter."""

    # Its environment

    folder_name: str  # its config folder, in the home folder
    folder_variable: str  # the variable that moves that folder
    session_variables: tuple[str, ...] = ()  # prefixes of those by which it tells a child that it runs inside it
    model_prefix: str | None = None  # a word that only some spellings of its models' names begin with
    model_aliases: Mapping[str, str] = {}  # names that stand for no one model, each with a pattern of those it may be

    def config_folder(self, env: Mapping[str, str]) -> Path:
        """Find the folder of its settings and logs, for an agent with this environment."""
        return Path(env[self.folder_variable]) if env.get(self.folder_variable) else home_of(env) / self.folder_name

    def sandboxed_conversation(self, env: Mapping[str, str], first_process: Callable[[], str]) -> str | None:
        """Name the conversation that ran this command, if a sandbox hides the agent. `first_process` names pid 1."""
        return None

    def mcp_conversation(self, meta: Mapping[str, object]) -> str | None:
        """Name the conversation behind an MCP call, if that is what its shell commands are known by."""
        return None

    # Its hooks

    events: Mapping[str, HookKind] = {
        "SessionStart": HookKind.START,
        "UserPromptSubmit": HookKind.RECEIPT,
        "PreToolUse": HookKind.TOOL,
        "PostToolUse": HookKind.TOOL_END,
        "PermissionRequest": HookKind.PROMPT,
        "Stop": HookKind.TURN_END,
    }
    # The events whose answer reaches the model. Not PreToolUse, where some programs count context as a failure.
    context_events: tuple[str, ...] = ("SessionStart", "UserPromptSubmit", "PostToolUse")
    turn_extenders: Mapping[str, str] = {"Stop": "block"}  # for the end of a turn, the decision that starts another
    drops_context_on_clear = False  # then the first prompt after a clear has to carry it

    def event_kind(self, name: str, payload: Table) -> HookKind | None:
        """Translate one of its events. None is an event of no interest."""
        kind = self.events.get(name)
        return HookKind.CLEAR if kind is HookKind.START and payload.get("source") == "clear" else kind

    def shell_command(self, payload: Table) -> str | None:
        """Read the shell command out of a tool call's payload."""
        tool_input = payload.get("tool_input")
        words = tool_input.get("command") if isinstance(tool_input, dict) else None
        if isinstance(words, list):
            import shlex

            return shlex.join(map(str, words))
        return words if isinstance(words, str) else None

    def turn_error(self, name: str, payload: Table) -> str | None:
        """Give the words of the API error that ended a turn, if this event reports one."""
        return None

    def refuse(self, reason: str) -> HookReply:
        """Stop the tool call, and give the model the reason."""
        return HookReply(stderr=reason, exit_code=2)

    def can_tell(self, call: HookCall) -> bool:
        """Whether an answer to this call reaches the model."""
        return call.name in self.context_events or (call.name in self.turn_extenders and not call.continued)

    def tell(self, call: HookCall, news: str) -> HookReply:
        """Give the model news. At the end of a turn, the only way to be heard is to give it another."""
        if call.name in self.turn_extenders:
            return HookReply(json.dumps({"decision": self.turn_extenders[call.name], "reason": news}))
        return HookReply(json.dumps({"hookSpecificOutput": {"hookEventName": call.name, "additionalContext": news}}))

    permission_event: str | None = None  # the event whose hook can allow or deny, and never allows by timing out
    asks_while_hook_waits = False  # it shows its own dialog meanwhile; otherwise it looks busy

    def takes_permission_reply(self, call: HookCall, payload: Table, env: Mapping[str, str]) -> bool:
        """Whether the hook can answer this permission request."""
        return call.name == self.permission_event

    def permission_reply(self, *, allow: bool) -> HookReply:
        denial = {"behavior": "deny", "message": "The operator denied this. Don't try it again in another way."}
        output = {"hookEventName": self.permission_event, "decision": {"behavior": "allow"} if allow else denial}
        return HookReply(json.dumps({"hookSpecificOutput": output}))

    def answer_unrecorded(self, payload: Table) -> HookReply:
        """Answer a seat's hook call that is none of its `events`."""
        return HookReply()

    def status_line(self, home: Path, seat: str | None, payload: Table) -> str:
        """Record what its status line was given, and return the line to show. See `has_status_line`."""
        return ""

    # Its settings

    has_status_line = False  # `setup` then makes the hook its status line too
    allows_comments = False  # in its JSON settings
    withholds_secrets = False  # from an MCP server, unless the server's entry names them

    def config_files(self, env: Mapping[str, str]) -> ConfigFiles:
        """Find the files that `setup` edits, for an agent with this environment."""
        raise NotImplementedError

    def trust(self, env: Mapping[str, str]) -> "Trust | None":
        """Give the way in which it keeps the folders that its user trusts. None if it never asks."""
        return None

    def open_sandbox(self, text: str, folders: Sequence[Path], earlier: Table) -> tuple[str, Table, list[str]]:
        """Let `work-task` run and write in `folders`, by editing the text of `ConfigFiles.sandbox`.

        Returns the new text, a record of the openings (which comes back as `earlier`), and notes for the user.
        """
        return text, earlier, []

    def close_sandbox(self, text: str, openings: Table) -> str:
        """Undo `open_sandbox`."""
        return text

    def grant(self, request: "GrantRequest") -> "Grant | None":
        """Add the rules of `setup --allow` to its settings. None if it has no such rules."""
        return None

    def revoke(self, drafts: "FileEdits", files: ConfigFiles, record: Table) -> None:
        """Undo `grant`."""

    def setting_faults(self, start: "AgentStart") -> "Iterable[SettingFault]":
        """Find the settings that switch its hooks off, keep its commands from the board, or hide a seat's variables."""
        return ()

    # Its transcripts

    own_prompts: tuple[str, ...] = ()  # how those begin with which it wakes itself, to go on with the last turn's work

    def transcript_path(self, payload: Table) -> str | None:
        """Read where the conversation is written down from a hook's payload. A subagent's events have no say."""
        path = payload.get("transcript_path")
        return path if isinstance(path, str) and path and not payload.get("agent_id") else None

    def running_cost(self, payload: Table) -> object:
        """Read the dollars that the conversation has cost so far from what its status line was given."""
        return None

    def transcript_format(self) -> "TranscriptFormat | None":
        """Load the code that reads its transcripts and its headless output."""
        return None

    # Its meter, which a profile chooses with `usage_format`

    is_default_meter = False  # for a vendor that has a `usage_dir` and no `usage_format`

    def meter_source(self, request: "MeterRequest") -> str:
        """Say where the account's readings come from."""
        raise NotImplementedError

    def limit_resets_at(self, event: Table) -> float | None:
        """Read when a limit resets, in epoch seconds, if this line of a headless run's output refuses for one."""
        return None

    def read_meter(self, request: "MeterRequest") -> "list[Sample]":
        """Read the account's latest samples, oldest first. With none, raise an UnavailableError that says why."""
        raise NotImplementedError


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env["HOME"]) if env.get("HOME") else Path.home()


def is_plain_id(id: str) -> bool:
    """Whether a conversation's id is safe as part of a file's name, or of a pattern for one."""
    return len(id) <= 100 and id.replace("-", "").replace("_", "").isalnum()


def find_program(name: str) -> Program | None:
    """Load the code of a shipped profile. Many have none."""
    is_name = len(name) < 100 and name.replace("-", "_").isidentifier()
    if not (is_name and (_FOLDER / f"{name}.toml").exists() and (_FOLDER / name / "__init__.py").exists()):
        return None
    program: Program = __import__(f"workboard.vendors.{name}", fromlist=["PROGRAM"]).PROGRAM  # spares `importlib`
    return program


@cache
def programs() -> Mapping[str, Program]:
    """Load every shipped program that has code, by the name of its profile."""
    names = sorted(path.stem for path in _FOLDER.iterdir() if path.suffix == ".toml")
    return {name: program for name in names if (program := find_program(name))}


def same_model(wanted: str, seen: str) -> bool:
    """Compare two spellings of a model's name, which a flag, a hook and a footer each have their own of."""
    for program in programs().values():
        if (pattern := program.model_aliases.get(wanted.lower().partition("[")[0])) is not None:
            return re.search(pattern, seen.lower()) is not None
    prefixes = [program.model_prefix for program in programs().values() if program.model_prefix]
    incidental = "|".join([*prefixes, r"\d{8}", r"\b\d+m\b", "context"])  # also a release date, and the context size
    asked, shown = (re.findall(r"[a-z]+|\d+", re.sub(incidental, " ", name.lower())) for name in (wanted, seen))
    return asked == shown or (len(asked) == 1 and asked[0].isalpha() and asked[0] in shown)
