"""Install workboard's hooks, instructions, MCP server and permissions in an agent program's settings, or undo that."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from workboard.adapters.forge.address import USUAL_VARIABLES
from workboard.core import state
from workboard.core.errors import InvalidError
from workboard.core.roster.load import load_roster
from workboard.core.roster.model import Roster
from workboard.core.roster.vendor import Vendor
from workboard.core.settings import Settings
from workboard.vendors import config_files, hook_settings, mcp_settings
from workboard.vendors.config_files import MAX_STATE_BYTES, FileEdit, FileEdits, TextPatch
from workboard.vendors.environment import own_command, vendor_environment
from workboard.vendors.permissions import Grant, GrantRequest
from workboard.vendors.program import ConfigFiles, Program, Table, programs
from workboard.vendors.trust import TRUST_RECORD
from workboard.workflows.setup.folders import own_folders, seat_folders
from workboard.workflows.setup.trust import record_trust
from workboard.workflows.work.next_step import HOW_TO_RELEASE

_INSTRUCTIONS = Path(__file__).with_name("seat_instructions.md")
_RECEIPT = "workboard-setup.json"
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
    rules: list[str] = field(default_factory=list)  # what its agents may do unasked


@dataclass(frozen=True)
class _Receipt:
    """What `set_up` records, since an undo can't tell it from the settings themselves."""

    created: list[str]  # the names of the files that did not exist
    openings: Table  # in the program's sandbox
    granted: Table | None = None  # the record of `--allow`
    # By path: what an undo must put back, such as an empty table that it can't tell from one of its own making.
    patches: dict[str, TextPatch] = field(default_factory=dict)


def set_up(settings: Settings, vendor: str, *, allow: bool = False) -> VendorSetup:
    """Set up a vendor's program. It needs no board or roster, so that it can be run first on a new machine.

    `allow` adds the permission rules. Once they are there, each later run keeps them up to date.
    """
    roster = _roster(settings)
    program, files = _locate(settings, roster.vendor(vendor))
    command = hook_settings.hook_command(own_command("workboard"), roster.vendor(vendor).profile)
    drafts, receipt = FileEdits(), _read_receipt(files)
    notes = ["Relaunch seats that are running."]

    with drafts.editing(files.hooks) as draft, draft.as_table(comments=program.allows_comments) as table:
        hook_settings.add_hooks(table, program.events, command)
        if program.permission_event:
            hook_settings.let_hook_wait(table, program.permission_event, says_so=not program.asks_while_hook_waits)
        if program.has_status_line:
            hook_settings.add_status_line(table, command)
    with drafts.editing(files.instructions) as draft:
        draft.text = config_files.with_block(
            draft.text, _INSTRUCTIONS.read_text("utf-8").format(how_to_release=HOW_TO_RELEASE)
        )
    openings = receipt.openings
    if files.sandbox:
        folders = _make_folders(settings, roster)
        with drafts.editing(files.sandbox) as draft:
            draft.text, openings, sandbox_notes = program.open_sandbox(draft.text, folders, openings)
        notes += sandbox_notes
    with drafts.editing(files.mcp_servers, MAX_STATE_BYTES) as draft:
        if not (has_server := _add_server(draft, program, roster)):
            notes.append(f"Your own MCP server `{mcp_settings.NAME}` in {draft.path} was left as it is.")
    if trust := program.trust(vendor_environment(settings, roster.vendor(vendor))):
        notes += record_trust(drafts, trust, roster, settings.home)
    grant: Grant | None = None
    if allow or receipt.granted is not None:
        worktrees = _worktree_folders(settings, roster)
        clones = [repo.path.resolve() for repo in roster.repos.values()]
        request = GrantRequest(drafts, files, worktrees, has_server, receipt.granted or {}, clones)
        if not (grant := program.grant(request)):
            raise InvalidError("no_rules", f"workboard has no permission rules for {vendor}", "Leave out --allow.")
        notes += grant.notes

    created = {*receipt.created, *(draft.path.name for draft in drafts.files if draft.original is None)}
    renewed = _Receipt(sorted(created), openings, grant.record if grant else None)
    before = _undone(drafts.copy(as_read=True), settings, roster.vendor(vendor), receipt)
    after = _undone(drafts.copy(), settings, roster.vendor(vendor), renewed)
    with drafts.editing(files.hooks.with_name(_RECEIPT)) as draft:
        draft.text = json.dumps(asdict(replace(renewed, patches=_patches(after, before))), indent=2) + "\n"
    return VendorSetup(vendor, _save(drafts), notes, grant.rules if grant else [])


def undo(settings: Settings, vendor: str) -> VendorSetup:
    """Take out what `set_up` put in, and keep whatever the user has changed since."""
    found = _roster(settings).vendor(vendor)
    receipt = _read_receipt(_locate(settings, found)[1])
    return VendorSetup(vendor, _save(_undone(FileEdits(), settings, found, receipt)))


def _undone(drafts: FileEdits, settings: Settings, vendor: Vendor, receipt: _Receipt) -> FileEdits:
    program, files = _locate(settings, vendor)
    with drafts.editing(files.hooks.with_name(_RECEIPT)) as draft:
        draft.discard = True
    if trust := program.trust(vendor_environment(settings, vendor)):
        trust.undo(drafts)
    if receipt.granted is not None:
        program.revoke(drafts, files, receipt.granted)
    with drafts.editing(files.mcp_servers, MAX_STATE_BYTES) as draft:
        _remove_server(draft, program)
    with drafts.editing(files.hooks) as draft, draft.as_table(comments=program.allows_comments) as table:
        hook_settings.remove_hooks(table)
        hook_settings.remove_status_line(table)
    with drafts.editing(files.instructions) as draft:
        draft.text = config_files.without_block(draft.text)
    if files.sandbox:
        with drafts.editing(files.sandbox) as draft:
            draft.text = program.close_sandbox(draft.text, receipt.openings)

    for draft in drafts.files:
        if patch := receipt.patches.get(str(draft.path)):
            draft.text = patch.apply(draft.text)
        draft.discard |= draft.path.name in receipt.created and draft.is_empty
    return drafts


def _patches(undone: FileEdits, wanted: FileEdits) -> dict[str, TextPatch]:
    """Find where an undo would not give back the bytes from before the first `set_up`."""
    texts = {draft.path: draft.text for draft in wanted.files}
    return {
        str(draft.path): TextPatch.between(draft.text, texts[draft.path])
        for draft in undone.files
        if not draft.discard and draft.text != texts.get(draft.path, draft.text)
    }


def _worktree_folders(settings: Settings, roster: Roster) -> list[Path]:
    """List the folders that hold worktrees, as they are named and with their links resolved."""
    named = [state.worktrees(settings.home), *(repo.worktrees for repo in roster.repos.values() if repo.worktrees)]
    return list(dict.fromkeys(path for folder in named for path in (folder, folder.resolve())))


def _add_server(draft: FileEdit, program: Program, roster: Roster) -> bool:
    tokens = [repo.review.token_env for repo in roster.repos.values() if repo.review.token_env]
    secrets = list(dict.fromkeys([*_SECRET_VARIABLES, *tokens]))
    if draft.path.suffix == ".toml":
        draft.text, added = mcp_settings.add_to_toml(draft.text, own_command("workboard"), [*_SEAT_VARIABLES, *secrets])
        return added
    with draft.as_table(comments=program.allows_comments) as table:
        return mcp_settings.add_to_json(table, own_command("workboard"), secrets if program.withholds_secrets else ())


def _remove_server(draft: FileEdit, program: Program) -> None:
    if draft.path.suffix == ".toml":
        draft.text = mcp_settings.remove_from_toml(draft.text)
    else:
        with draft.as_table(comments=program.allows_comments) as table:
            mcp_settings.remove_from_json(table)


def _roster(settings: Settings) -> Roster:
    path = settings.roster_path
    return load_roster(path) if path.exists() else Roster(path)


def _locate(settings: Settings, vendor: Vendor) -> tuple[Program, ConfigFiles]:
    if not (program := programs().get(vendor.profile)):
        hint = f"It can set up {', '.join(programs())}, and vendors that are `like` one of them."
        raise InvalidError("no_hooks", f"workboard has no hooks for {vendor.name}", hint)
    return program, program.config_files(vendor_environment(settings, vendor))


def _make_folders(settings: Settings, roster: Roster) -> list[Path]:
    """List the folders that a seat writes in, and make ours: a sandboxed command can't create its own root."""
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in own_folders(settings.home, roster):
        folder.mkdir(parents=True, exist_ok=True)
    return seat_folders(settings.home, roster)


def _read_receipt(files: ConfigFiles) -> _Receipt:
    with FileEdits().editing(files.hooks.with_name(_RECEIPT)) as draft:
        return _Receipt([], {}) if draft.original is None else draft.decoded(_Receipt)


def _save(drafts: FileEdits) -> list[Path]:
    return [path for path in drafts.save() if path.name not in (_RECEIPT, TRUST_RECORD)]
