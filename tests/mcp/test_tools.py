"""The tools against the commands that they stand for, through the SDK's client."""

import json
from contextlib import closing

import anyio.from_thread
import pytest
from mcp import Client

from tests.support.world import BRIEF
from workboard.cli import frame
from workboard.core.settings import Settings
from workboard.mcp import server
from workboard.mcp.server import Sessions
from workboard.mcp.tools import TOOLS

SHELL_ONLY = {"json", "as", "body_file", "print_worktree", "refused_exit", "history"}


@pytest.fixture
def call(world):
    """Call a tool as seat `a`."""
    settings = Settings.from_env(world.env | world.seat_env("a"))
    with (
        closing(Sessions(None)) as sessions,
        anyio.from_thread.start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server.build(settings, sessions))) as client,
    ):

        def call(tool, /, **arguments):
            result = portal.call(client.call_tool, tool, arguments)
            (content,) = result.content
            assert json.loads(content.text) == result.structured_content
            assert result.is_error is not result.structured_content["ok"]
            return result.structured_content

        yield call


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_has_the_options_and_defaults_of_its_command(name):
    defaults = {}
    for option in frame.root("work-task").get_command(None, name).params:
        word = option.opts[0].removeprefix("--").replace("-", "_")
        if word not in SHELL_ONLY:
            defaults["id" if word == "row" else word] = option.default or None
    properties = TOOLS[name].input_schema()["properties"]
    defaults |= {"text": None} if name == "plan" else {}  # an agent may have nowhere to write a file
    assert {word: schema.get("default") for word, schema in properties.items()} == defaults


def test_schemas_have_nothing_that_a_model_api_may_refuse():
    schemas = json.dumps([tool.input_schema() for tool in TOOLS.values()])
    assert not [word for word in ("$ref", "$defs", "anyOf", '"null"') if word in schemas]


def test_reads_answer_as_the_commands_do(world, call):
    row = world.add("Größe 😀 of a file", labels=("x",))
    world.add(ready=False)
    assert call("show", id=row) == world.ok("show", row)
    assert call("ls") == world.ok("ls")
    assert call("ls", state=["ready"], label=["x"]) == world.ok("ls", "--state", "ready", "--label", "x")
    assert call("why", id=row)["next"] == world.ok("why", row, seat="a")["next"]
    assert call("prime") == world.ok("prime", seat="a")


def test_refusals_answer_as_the_commands_do(world, call):
    row = world.add(ready=False)
    assert call("show", id=99) == world.fails(2, "show", 99)
    assert call("take", ids=[row]) == world.fails(1, "take", row, seat="a")
    assert call("take") == world.fails(2, "take", seat="a")
    assert call("release") == world.fails(2, "release", seat="a")
    assert call("extend", **{"for": "soon"}) == world.fails(2, "extend", "--for", "soon", seat="a")


def test_a_row_goes_from_added_to_done(world, call):
    row = call("add", title="Compare parsers", body=BRIEF, kind="research", priority=1, ready=True)["row"]["id"]
    fence = call("take", next=True, **{"for": "10m"})["lease"]["fence"]
    assert [each["id"] for each in call("ls", mine=True)["rows"]] == [row]
    assert call("extend", fence=fence)["lease"]["rows"] == [row]
    world.pass_time(3600)
    assert call("note", id=row, text="Both are fine.")["note"]["author"] == "a"
    assert call("release", to="done", evidence="The comparison is in the note.")["ok"]
    assert (world.row(row)["state"], world.row(row)["priority"]) == ("done", 1)


def test_a_lost_lease_is_reported_as_lost(world, call):
    call("take", ids=[world.add(kind="research")])
    world.pass_time(3 * 3600)
    assert call("release", to="ready")["code"] == "lease_lost"


def test_a_lone_value_a_quoted_number_and_a_null_are_understood(world, call):
    row = world.add(kind="research")
    assert call("take", id=str(row), next=None)["lease"]["rows"] == [row]


@pytest.mark.parametrize(
    ("tool", "arguments", "named"),
    [
        ("show", {}, "id"),
        ("show", {"id": True}, "id"),
        ("show", {"id": 2**63}, "id"),
        ("take", {"ids": list(range(5000))}, "ids"),
        ("take", {"ids": [1], "as": "b"}, "as"),
        ("ls", {"state": ["open"]}, "state"),
        ("note", {"id": 1, "text": {"a": 1}}, "text"),
    ],
)
def test_a_bad_argument_is_named(call, tool, arguments, named):
    answer = call(tool, **arguments)
    assert answer["code"] == "usage"
    assert answer["message"].startswith(f"{named}: ")


def test_roster_edits_are_noticed_by_the_next_call(world, call):
    assert not call("add", title="Retry uploads", repo="api")["ok"]
    world.repo()
    assert call("add", title="Retry uploads", repo="api")["ok"]
    roster = world.home / "roster.toml"
    good = roster.read_text()
    roster.write_text("[seats")
    assert call("note", id=1, text="Hello")["code"] == "bad_roster"
    assert call("show", id=1)["ok"]
    roster.write_text(good)
    assert call("note", id=1, text="Hello")["ok"]


@pytest.mark.new_connections
def test_calls_share_one_connection(world, call):
    others = "select pid from pg_stat_activity where datname = current_database() and backend_type = 'client backend'"
    call("ls")
    before = {each["pid"] for each in world.sql(others)}
    for _ in range(3):
        call("prime")
    assert {each["pid"] for each in world.sql(others)} <= before
