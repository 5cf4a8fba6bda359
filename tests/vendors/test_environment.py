"""An agent, `setup`, `doctor` and the meters agree on its config folder, however the roster moves it."""

import os

import pytest

from tests.support.usage import ago, codex_event, codex_window, status_line, write_rollout
from workboard.core.settings import Settings
from workboard.vendors.environment import agent_environment
from workboard.vendors.program import programs
from workboard.workflows.doctor.agents import check_hooks
from workboard.workflows.setup.vendor import set_up

# The variable, its value in the roster, and where that is under the test's folder.
MOVES = [("own", "{folder}/moved", "moved"), ("own", "~/moved", "user/moved"), ("HOME", "moved", "home/moved")]


@pytest.fixture(autouse=True)
def user(world, monkeypatch):
    for program in programs().values():
        monkeypatch.delenv(program.folder_variable, raising=False)
    monkeypatch.setenv("HOME", str(world.folder / "user"))
    return world.folder / "user"


def move(world, like, variable, value):
    """Add a vendor `work` with a moved folder and seat `w`, beside the shipped one with seat `s`."""
    variable = programs()[like].folder_variable if variable == "own" else variable
    table = f'[vendors.work]\nlike = "{like}"\nenv.{variable} = "{value.format(folder=world.folder)}"\n'
    world.configure(table, seats={"w": 'vendor = "work"', "s": f'vendor = "{like}"'})


def environment(world, seat):
    roster = world.session().roster
    return agent_environment(Settings.from_env(), seat, roster.vendor(roster.seat(seat).vendor))


def become(world, monkeypatch, seat):
    for name, value in environment(world, seat).items():
        if os.environ.get(name) != value:
            monkeypatch.setenv(name, value)


def budgets(world):
    listed = world.workboard("budget", "--json").json["vendors"]
    return {each["vendor"]: (each["state"], each["left_percent"]) for each in listed if each["vendor"] != "scripted"}


@pytest.mark.parametrize("like", programs())
@pytest.mark.parametrize(("variable", "value", "place"), MOVES)
def test_setup_and_doctor_use_the_folder_that_the_agent_gets(world, user, like, variable, value, place):
    move(world, like, variable, value)
    changed = set_up(Settings.from_env(), "work").changed
    hooks = programs()[like].config_files(environment(world, "w")).hooks
    assert hooks in changed
    assert all(path.is_relative_to(world.folder / place) for path in changed)
    assert [(each.state, str(hooks) in each.message) for each in check_hooks(world.session())] == [
        ("warning", False),
        ("ok", True),
    ]


@pytest.mark.parametrize(("variable", "value", "place"), MOVES)
def test_a_meter_reads_the_logs_of_the_vendors_own_seats(world, user, monkeypatch, variable, value, place):
    move(world, "codex", variable, value)
    moved = world.folder / place / (".codex" if variable == "HOME" else "")
    write_rollout(moved / "sessions", codex_event(ago(minutes=5), codex_window(97)))
    write_rollout(user / ".codex/sessions", codex_event(ago(minutes=1), codex_window(9)))
    assert budgets(world) == {"work": ("low", 3), "codex": ("ok", 91)}
    become(world, monkeypatch, "w")
    assert budgets(world) == {"work": ("low", 3), "codex": ("ok", 91)}


@pytest.mark.parametrize("variable", ["own", "HOME"])
def test_the_operators_own_terminal_speaks_only_for_seats_of_its_config_folder(world, monkeypatch, variable):
    move(world, "claude", variable, "~/moved")
    claude = programs()["claude"]
    claude.status_line(world.home, "w", status_line(97, resets_at=3_999_999_000))
    claude.status_line(world.home, None, status_line(9, session="two"))
    assert budgets(world) == {"work": ("low", 3), "claude": ("ok", 91)}
    with monkeypatch.context() as terminal:
        terminal.setenv("CLAUDE_CONFIG_DIR", str(claude.config_folder(environment(world, "w"))))
        claude.status_line(world.home, None, status_line(98, session="three"))
    assert budgets(world) == {"work": ("low", 2), "claude": ("ok", 91)}


@pytest.mark.parametrize("variable", ["own", "HOME"])
def test_an_agent_hands_on_neither_its_session_nor_its_vendors_folder(world, user, monkeypatch, variable):
    move(world, "claude", variable, "~/moved")
    wanted = [environment(world, seat) for seat in "sw"]
    become(world, monkeypatch, "w")
    for name in ("CLAUDECODE", "CODEX_THREAD_ID", "GIT_DIR"):
        monkeypatch.setenv(name, "1")
    assert [environment(world, seat) | {"PATH": ""} for seat in "sw"] == [env | {"PATH": ""} for env in wanted]
