"""The trust that `setup` records for clones, and the route of rows that follows from it."""

import json

import pytest

from tests.support.world import make_repository
from workboard.core.errors import InvalidError
from workboard.core.files import write_whole
from workboard.core.roster.load import load_roster
from workboard.core.settings import Settings
from workboard.vendors.program import programs
from workboard.workflows.seats.route import launched_repos
from workboard.workflows.setup.vendor import set_up, undo

ALL = {"", "api", "web"}


class Machine:
    """A user's home and a roster with two clones. No board is needed."""

    def __init__(self, folder):
        self.user, self.api = folder / "user", make_repository(folder / "api").clone
        make_repository(folder / "web")
        self.settings = Settings(folder / "state", folder / "roster.toml")

    def seat(self, vendor, keys=""):
        repos = "".join(f'[repos.{name}]\npath = "{name}/clone"\n' for name in ("api", "web"))
        self.settings.roster_path.write_text(f'{repos}[vendors.{vendor}]\n{keys}\n[seats.s]\nvendor = "{vendor}"\n')

    def by_launch(self):
        roster = load_roster(self.settings.roster_path)
        return set(launched_repos(self.settings, roster, roster.seat("s")))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for program in programs().values():
        monkeypatch.delenv(program.folder_variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return Machine(tmp_path.resolve())


@pytest.mark.parametrize("vendor", ["claude", "codex", "copilot", "gemini"])
def test_rows_go_by_launch_from_setup_until_its_undo(machine, vendor):
    machine.seat(vendor)
    assert machine.by_launch() == set()
    assert any("Recorded trust" in note for note in set_up(machine.settings, vendor).notes)
    assert machine.by_launch() == ALL
    undo(machine.settings, vendor)
    assert machine.by_launch() == set()
    assert [path for path in machine.user.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("vendor", "name", "text", "before", "after"),
    [
        ("claude", ".claude.json", '{"projects": {API: {"hasTrustDialogAccepted": true}}}', {"api"}, ALL),
        ("claude", ".claude.json", '{"projects": {API: {"hasTrustDialogAccepted": false, "a": 1}}}', set(), ALL),
        ("codex", ".codex/config.toml", '[projects.API]\ntrust_level = "trusted"\n', {"api"}, ALL),
        ("codex", ".codex/config.toml", '[projects.API]\ntrust_level = "untrusted"\n', set(), ALL - {"api"}),
        ("gemini", ".gemini/trustedFolders.json", '{TREES: "DO_NOT_TRUST"}', set(), ALL - {"api"}),
    ],
)
def test_the_users_own_answers_outlast_setup_and_its_undo(machine, vendor, name, text, before, after):
    machine.seat(vendor)
    trees = machine.settings.home / "worktrees/api"
    text = text.replace("API", json.dumps(str(machine.api))).replace("TREES", json.dumps(str(trees)))
    write_whole(machine.user / name, text)
    assert machine.by_launch() == before
    set_up(machine.settings, vendor)
    assert machine.by_launch() == after
    write_whole(machine.user / name, (machine.user / name).read_text() + "\n")  # so that no saved copy is put back
    undo(machine.settings, vendor)
    assert machine.by_launch() == before


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ('command = "mine"', set()),
        ('command = "mine"\nprompt_flag = "{prompt}"', ALL),
        ('command = "mine"\nprompt_flag = "{prompt}"\ndeliver = "keys"', set()),
        ('like = "opencode"', ALL),
        ('like = "opencode"\ncommand = "/opt/opencode --pure"', ALL),
        ('like = "opencode"\ncommand = "wrapper"', set()),
        ('like = "opencode"\ncommand = "wrapper"\ndeliver = "launch"', ALL),
        ('like = "claude"\ndeliver = "launch"', ALL),
    ],
)
def test_the_route_of_a_vendor_that_needs_no_trust(machine, keys, expected):
    machine.seat("mine", keys)
    assert machine.by_launch() == expected


def test_a_shipped_vendor_can_be_told_to_launch_where_nothing_is_trusted(machine):
    machine.seat("codex", 'deliver = "launch"')
    assert machine.by_launch() == ALL


def test_a_wrapper_of_a_shipped_program_keeps_to_keys_in_a_trusted_clone_until_setup(machine):
    machine.seat("mine", 'like = "claude"\ncommand = "wrapper"')
    trusted = {"projects": {str(machine.api): {"hasTrustDialogAccepted": True}}}
    write_whole(machine.user / ".claude.json", json.dumps(trusted))
    assert machine.by_launch() == set()
    set_up(machine.settings, "mine")
    assert machine.by_launch() == ALL


@pytest.mark.parametrize("keys", ['prompt_flag = "-i"', 'deliver = "launch"', 'deliver = "post"'])
def test_a_route_that_cannot_work_is_refused_by_its_key(machine, keys):
    machine.seat("mine", keys)
    with pytest.raises(InvalidError, match=keys.split()[0]):
        machine.by_launch()
