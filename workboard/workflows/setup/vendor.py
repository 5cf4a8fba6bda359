"""Install workboard's hooks, seat instructions and MCP server in an agent program's own settings, or take them out."""

import json
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from workboard.adapters.forge.address import USUAL_VARIABLES
from workboard.adapters.git.command import try_git
from workboard.core.errors import InvalidError
from workboard.core.json_objects import parse_object
from workboard.core.roster.load import load_roster
from workboard.core.roster.model import Roster
from workboard.core.roster.vendor import Vendor
from workboard.core.settings import Settings
from workboard.vendors import codex, config_files, hook_settings, jsonc, mcp_settings
from workboard.vendors.config_files import MAX_STATE_BYTES, FileEdit, FileEdits
from workboard.vendors.hook_settings import LAYOUTS, ConfigLayout
from workboard.workflows.work import lease_notes

_INSTRUCTIONS = Path(__file__).with_name("seat_instructions.md")
_RECEIPT = "workboard-setup.json"
_EMPTY_JSON = "{}\n"
# What the MCP server needs of a seat's environment: who it is, where the board is, and the way to a remote.
_SEAT_VARIABLES = (
    *(f"WORKBOARD_{name}" for name in ("SEAT", "INSTANCE", "UNIT", "HOME", "ROSTER", "URL")),
    *("TMUX", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "PGPASSFILE", "PGSERVICEFILE"),
    *("GIT_SSH_COMMAND", "GIT_CONFIG_GLOBAL", "HTTPS_PROXY", "NO_PROXY", "https_proxy", "no_proxy"),
)
_SECRET_VARIABLES = ("PGPASSWORD", "SSH_AUTH_SOCK", *USUAL_VARIABLES)


@dataclass(frozen=True)
class VendorSetup:
    vendor: str
    changed: list[Path]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Receipt:
    """What an undo can't tell from the settings themselves."""

    created: list[str] = field(default_factory=list)
    openings: codex.Openings = field(default_factory=codex.Openings)


def set_up(settings: Settings, vendor: str) -> VendorSetup:
    """Needs no board, and no roster either, so that it can be run first on a new machine."""
    roster = _roster(settings)
    profile = roster.vendor(vendor)
    layout, drafts = _layout(profile), FileEdits()
    command = hook_settings.hook_command(_workboard_program(), profile.profile)
    receipt = _read_receipt(layout)
    notes = [f"{layout.first_run}: answer that once in a seat. Relaunch seats that are running."]

    with drafts.editing(layout.hooks) as draft, _as_table(draft, layout) as table:
        hook_settings.add_hooks(table, layout.events, command)
        if layout.has_status_line:
            hook_settings.add_status_line(table, command)
    with drafts.editing(layout.instructions) as draft:
        draft.text = config_files.with_block(draft.text, _INSTRUCTIONS.read_text("utf-8"))
    if layout.sandbox:
        start = (settings.home / "worktrees").resolve()
        folders = [*_make_own_folders(settings, roster), *_git_folders(roster)]
        with drafts.editing(layout.sandbox) as draft:
            draft.text, openings = codex.opened(draft.text, start, folders, receipt.openings)
            receipt = replace(receipt, openings=openings)
            notes += _sandbox_notes(codex.overriding_key(draft.text))
    notes += _register_server(drafts, layout, roster)

    created = {*receipt.created, *(draft.path.name for draft in drafts.files if draft.original is None)}
    with drafts.editing(_receipt_path(layout)) as draft:
        draft.text = json.dumps(asdict(replace(receipt, created=sorted(created))), indent=2) + "\n"
    return VendorSetup(vendor, _save(drafts), notes)


def undo(settings: Settings, vendor: str) -> VendorSetup:
    """Take out what `set_up` put in, and keep whatever the user has changed since."""
    layout, drafts = _layout(_roster(settings).vendor(vendor)), FileEdits()
    receipt = _read_receipt(layout)

    with drafts.editing(_receipt_path(layout)) as draft:
        draft.discard = True
    _unregister_server(drafts, layout)
    with drafts.editing(layout.hooks) as draft, _as_table(draft, layout) as table:
        hook_settings.remove_hooks(table)
        hook_settings.remove_status_line(table)
    with drafts.editing(layout.instructions) as draft:
        draft.text = config_files.without_block(draft.text)
    if layout.sandbox:
        with drafts.editing(layout.sandbox) as draft:
            draft.text = codex.closed(draft.text, receipt.openings)

    for draft in drafts.files:
        draft.discard |= draft.path.name in receipt.created and draft.text in ("", _EMPTY_JSON)
    return VendorSetup(vendor, _save(drafts))


def _register_server(drafts: FileEdits, layout: ConfigLayout, roster: Roster) -> list[str]:
    program = _workboard_program()
    tokens = [repo.review.token_env for repo in roster.repos.values() if repo.review.token_env]
    secrets = list(dict.fromkeys([*_SECRET_VARIABLES, *tokens]))
    with drafts.editing(layout.mcp_servers, MAX_STATE_BYTES) as draft:
        if draft.path.suffix == ".toml":
            draft.text, added = mcp_settings.add_to_toml(draft.text, program, [*_SEAT_VARIABLES, *secrets])
        else:
            with _as_table(draft, layout) as table:
                added = mcp_settings.add_to_json(table, program, secrets if layout.withholds_secrets else ())
    return [] if added else [f"Your own MCP server `{mcp_settings.NAME}` in {layout.mcp_servers} was left as it is."]


def _unregister_server(drafts: FileEdits, layout: ConfigLayout) -> None:
    with drafts.editing(layout.mcp_servers, MAX_STATE_BYTES) as draft:
        if draft.path.suffix == ".toml":
            draft.text = mcp_settings.remove_from_toml(draft.text)
        else:
            with _as_table(draft, layout) as table:
                mcp_settings.remove_from_json(table)


@contextmanager
def _as_table(draft: FileEdit, layout: ConfigLayout) -> Iterator[dict[str, Any]]:
    """A JSON file's object, to be changed in place. A blank file stays blank unless something is put in it."""
    is_blank = not draft.text.strip()
    text = _EMPTY_JSON if is_blank else draft.text
    yield (table := jsonc.load(text, comments=layout.allows_comments))
    if table or not is_blank:
        draft.text = jsonc.rewrite(text, table)


def _roster(settings: Settings) -> Roster:
    path = settings.roster_path
    return load_roster(path) if path.exists() else Roster(path)


def _layout(vendor: Vendor) -> ConfigLayout:
    if vendor.profile not in LAYOUTS:
        hint = f"It can set up {', '.join(LAYOUTS)}, and vendors that are `like` one of them."
        raise InvalidError("no_hooks", f"workboard has no hooks for {vendor.name}", hint)
    return LAYOUTS[vendor.profile](vendor.env)


def _workboard_program() -> Path:
    """A full path, since an agent that was started by hand may not have this install on its PATH."""
    found = shutil.which("workboard", path=sysconfig.get_path("scripts")) or shutil.which("workboard")
    if not found:
        raise InvalidError("not_installed", "the hooks need the `workboard` program", "Put it on PATH.")
    return Path(found).absolute()


def _make_own_folders(settings: Settings, roster: Roster) -> list[Path]:
    """Not the whole state folder: it holds the database and the roster, whose commands run outside any sandbox."""
    folders = [settings.home / "worktrees", lease_notes.folder(settings.home)]
    folders += [repo.worktrees for repo in roster.repos.values() if repo.worktrees]
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)  # a sandboxed command can't create its own root
    return folders


def _git_folders(roster: Roster) -> Iterator[Path]:
    """A worktree's commits are written to its clone's git folder. A clone that isn't on this machine is left out."""
    for repo in roster.repos.values():
        found = try_git(repo.path, "rev-parse", "--path-format=absolute", "--git-common-dir")
        if found.ok:
            yield Path(found.stdout.rstrip("\n"))


def _sandbox_notes(overriding_key: str | None) -> Iterator[str]:
    yield (
        "Codex now trusts the seats' folder. Its sandbox allows the network, which it can't tell from the board's "
        "socket, and writes to worktrees and the roster's git folders. Run this again after adding a repository."
    )
    if overriding_key:
        yield f"Your `{overriding_key}` setting overrides that, so `work-task` may be unable to reach the board."


def _receipt_path(layout: ConfigLayout) -> Path:
    return layout.hooks.with_name(_RECEIPT)


def _read_receipt(layout: ConfigLayout) -> _Receipt:
    with FileEdits().editing(_receipt_path(layout)) as draft:
        if draft.original is None:
            return _Receipt()
        try:
            data = parse_object(draft.text)
            return _Receipt(data["created"], codex.Openings(**data["openings"]))
        except (KeyError, TypeError):
            raise ValueError("it is not as workboard wrote it") from None


def _save(drafts: FileEdits) -> list[Path]:
    return [path for path in drafts.save() if path.name != _RECEIPT]
