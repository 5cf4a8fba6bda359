import json
import os
import time

import pytest

from tests.support.asking import AskingAgent
from tests.support.hook_payloads import payload
from workboard.core import state
from workboard.core.settings import Settings
from workboard.core.waits import Need
from workboard.vendors.hooks import HookEvent, HookKind, HookReply
from workboard.workflows.seats import hook_log, permission_requests, permissions
from workboard.workflows.seats.hook import handle
from workboard.workflows.waits import needs


@pytest.fixture
def agent(request, world, floor, tmp_path):
    agent = AskingAgent(tmp_path, request.param, "a", world.home)
    world.configure(agent.vendor, seats={"a": 'vendor = "asking"'})
    floor.run(0, "seat", "launch", "a")
    agent.show("busy")
    floor.await_state("a", "busy")
    return agent


def shown(floor):
    return [need for need in floor.run(0, "top")["needs"] if need["kind"] == "prompt"]


def refusal(floor, *argv):
    return floor.run(1, "seat", *argv)


def logged(world):
    events = world.sql("select * from workboard.events where kind like 'permission%%' order by seq")
    return [(event["kind"], event["row_id"], event["data"]["command"]) for event in events]


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_an_answer_is_a_persons_and_reaches_only_the_request_that_they_were_shown(world, floor, agent):
    row = world.add(kind="research")
    world.ok("take", row, seat="a")
    first = agent.ask("make deploy\nrm -r build")
    assert floor.terminal("a").look().state == "prompt"  # on a screen that looks busy
    assert "has been shown" in refusal(floor, "allow", "a")["message"]
    asked = world.ok("why", row)
    assert asked["message"] == "a is at a prompt: make deploy ⏎ rm -r build"
    assert f"workboard seat allow a --request {asked['request']}" in asked["next"]
    for who in (["--as", "b"], ["--as", "operator"], []):
        refused = world.workboard("seat", "allow", "a", *who, "--json", seat="b")
        assert (refused.code, refused.json["code"]) == (1, "not_a_person")
    assert floor.run(0, "seat", "allow", "a")["allowed"] is True
    assert agent.decision(first) == "allow"
    assert needs.read(world.session()).listed == ()

    late = agent.ask("make late")
    (need,) = shown(floor)
    assert (need["title"], need["row"], need["seat"]) == ("make late", row, "a")
    agent.time_out(late)
    assert agent.decision(late) is None
    following = agent.ask("make next")
    (unseen,) = floor.terminal("a").requests()
    permissions.note_shown(world.session(), [Need("prompt", "", seat="a", request=unseen.id)], unattended=True)
    for words in ([], [], ["--request", need["request"]], ["--request", "../x"]):
        refused = refusal(floor, "allow", "a", *words)
        assert (refused["code"], refused["message"].rpartition(": ")[2]) == ("request_gone", "make next")
    floor.run(0, "seat", "deny", "a", "--request", unseen.id)
    assert agent.decision(following) == "deny"
    assert logged(world) == [
        ("permission_allowed", row, "make deploy ⏎ rm -r build"),
        ("permission_denied", row, "make next"),
    ]


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_a_top_that_is_left_open_offers_each_request_once_the_last_is_answered(world, floor, agent):
    for command in ("make one", "make two"):
        call = agent.ask(command)
        drawn = [Need("prompt", "", seat="a", request=floor.terminal("a").requests()[0].id)]
        permissions.note_shown(world.session(), drawn, unattended=True)
        assert floor.run(0, "seat", "allow", "a")["command"] == command
        assert agent.decision(call) == "allow"
        permissions.note_shown(world.session(), drawn, unattended=True)  # it redraws before it has read again


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_a_request_that_was_answered_in_the_terminal_has_gone_though_its_hook_lives_on(world, floor, agent):
    def tool_ends(subagent=None):
        ended = HookEvent(HookKind.TOOL_END, time.time(), floor.terminal("a").launch.instance, subagent=subagent)
        hook_log.record(world.home, "a", ended)

    agent.show("permission")
    floor.await_state("a", "prompt")
    call = agent.ask("make slow")
    tool_ends(subagent="another")
    assert [need["title"] for need in shown(floor) if need["request"]] == ["make slow"]
    agent.show("busy")
    floor.await_state("a", "busy")
    assert refusal(floor, "deny", "a")["code"] == "request_gone"
    tool_ends()
    assert (agent.decision(call), logged(world)) == (None, [])
    assert agent.decision(agent.fire("PermissionRequest", env="TMUX_PANE=%999")) is None  # not the seat's own pane


def test_a_hook_that_nobody_could_answer_does_not_wait(tmp_path, monkeypatch):
    def ask(vendor, **changes):
        settings = Settings.from_env({"WORKBOARD_HOME": str(tmp_path), "WORKBOARD_SEAT": "a"})
        return handle(settings, vendor, payload(vendor, "PermissionRequest", **changes))

    assert ask("codex") == HookReply()  # headless
    monkeypatch.setenv("TMUX_PANE", "%1")
    assert ask("claude", tool_name="AskUserQuestion") == HookReply()
    assert ask("codex", tool_input={"command": "echo " + "x" * permission_requests.MAX_COMMAND}) == HookReply()
    assert ask("codex", tool_input={"command": 'TOKEN="$(make secret)" make'}) == HookReply()  # the mask would hide it
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    earlier_entry = {"hooks": [{"type": "command", "command": "workboard hook codex"}]}
    (tmp_path / "hooks.json").write_text(json.dumps({"hooks": {"PermissionRequest": [earlier_entry]}}))
    assert ask("codex") == HookReply()
    assert [event.kind for event in hook_log.read(tmp_path, "a").events] == [HookKind.PROMPT] * 5
    assert not state.permission_requests(tmp_path, "a").exists()


def test_neither_a_time_out_nor_a_dead_agent_allows_and_an_answer_after_them_is_not_taken(tmp_path, monkeypatch):
    request = permission_requests.new_request(HookEvent(HookKind.PROMPT, 0), "make", has_dialog=False)
    with permission_requests.published(tmp_path, "a", request):
        assert permission_requests.await_answer(tmp_path, "a", request, parent=-1) is None
        monkeypatch.setattr(permission_requests, "ANSWER_WAIT", -1)
        assert permission_requests.await_answer(tmp_path, "a", request, os.getppid()) is None
    assert not permission_requests.answer(tmp_path, "a", request, allow=True)
    assert permission_requests.waiting(tmp_path, "a") == []
