"""From transcripts and headless output to a row's usage."""

import json
import shlex
import shutil
import subprocess

import pytest

from tests.support.runners import BoardBacklog
from tests.support.transcripts import SAMPLES, UNKNOWN, Agent, of_requests, recorded
from workboard.adapters.host import processes
from workboard.vendors import transcripts
from workboard.workflows.usage import conversation
from workboard.workflows.usage.collect import collect
from workboard.workflows.waits import readings

DONE = ("release", "--to", "done", "--evidence", "See the notes.")
SUBAGENTS = {
    "claude": "main/subagents/agent-1.jsonl",
    "codex": "rollout-side.jsonl",
    "gemini": "45941458-f45c-49f4-86e3-e63a9fe523b9/side.jsonl",
}


def take(world, *, seat="a"):
    row = world.add(kind="research")
    world.ok("take", row, seat=seat)
    return row


def test_each_request_in_a_real_transcript_counts_once_and_so_do_its_subagents(world):
    expected = {
        "claude": ("claude-opus-5-6", of_requests(6, 0.01456)),
        "codex": ("gpt-6.3-astra", of_requests(5)),
        "gemini": ("gemini-3.8-flash", of_requests(6) | {"output_tokens": 6 * 40}),
    }
    for vendor, (model, usage) in expected.items():
        subagent = world.folder / vendor / SUBAGENTS[vendor]
        subagent.parent.mkdir(parents=True)
        agent = Agent(world, vendor=vendor, path=world.folder / vendor / "main.jsonl")
        row = take(world)
        shutil.copyfile(SAMPLES / vendor / "transcript.jsonl", agent.path)
        shutil.copyfile(SAMPLES / vendor / "subagent.jsonl", subagent)
        world.ok(*DONE, seat="a")
        for _ in range(2):
            agent.hook("AfterAgent" if vendor == "gemini" else "Stop")
            assert recorded(world, row) == usage
        assert world.sql("select model from workboard.usage where row_id = %s", row) == [{"model": model}]


def test_one_conversation_pays_for_each_row_in_turn_and_for_none_between_them(world):
    agent = Agent(world)
    agent.prompt(), agent.answer()
    first = take(world)
    agent.answer()
    world.ok(*DONE, seat="a")
    agent.answer(), agent.status_line(0.25), agent.stop()
    assert recorded(world, first) == of_requests(3, 0.25)
    agent.prompt("<task-notification>"), agent.answer(), agent.stop(), agent.status_line(0.5)
    assert recorded(world, first) == of_requests(4, 0.5)

    agent.prompt("What time is it?"), agent.answer(), agent.stop(), agent.status_line(0.75)

    agent.prompt(), agent.answer()
    second = take(world)
    agent.hook("SessionStart", source="compact"), agent.answer()
    world.ok(*DONE, seat="a")
    third = take(world)
    agent.answer()
    world.ok(*DONE, seat="a")
    agent.stop(), agent.status_line(2)  # for both rows at once, so neither's part is known
    found = [recorded(world, row) for row in (first, second, third)]
    assert found == [of_requests(4, 0.5), of_requests(2), of_requests(1)]
    assert "used: 1,200 in, 3,600 cached, 120 out, $0.50" in world.task("show", first).out


def test_a_killed_agent_is_counted_by_show_a_round_or_the_next_start_and_a_fork_adds_only_its_own(world, floor):
    killed = Agent(world)
    killed.prompt()
    row = take(world)
    killed.answer()
    assert recorded(world, row) == UNKNOWN
    assert world.ok("show", row)["row"]["usage"] == of_requests(1)
    killed.answer()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        world.sql("update workboard_private.leases set process = %s", processes.reference(process.pid))
    readings.refresh(world.session())
    assert recorded(world, row) == of_requests(2)
    killed.answer()
    Agent(world)
    assert recorded(world, row) == of_requests(3)

    fork = Agent(world, source="resume")
    fork.write(killed.path.read_text()), fork.prompt(), fork.answer(), fork.stop()
    assert recorded(world, row) == of_requests(4)


def test_torn_huge_and_strange_lines_and_lost_files_cost_nothing_else(world, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_RECORD", 1000)
    agent = Agent(world)
    agent.prompt()
    row = take(world)
    agent.stop()
    assert recorded(world, row) == UNKNOWN
    assert world.sql("select * from workboard.usage") == []

    strange = agent.line("assistant", id="x", model=7, usage={"input_tokens": -1, "output_tokens": "many"})
    agent.write("\ufeff" + agent.request().replace("\n", "\r\n") + "[" * 900 + "\n\0\n{\nnull\n" + strange)
    agent.write(agent.line("user", content="x" * 5000)), agent.answer("\ud83d")
    torn = agent.request()
    agent.write(torn[:50])
    world.ok(*DONE, seat="a")
    agent.stop()
    assert recorded(world, row) == of_requests(2)

    agent.write(torn[50:]), agent.prompt()
    later = take(world)
    agent.answer(), agent.stop()
    assert [recorded(world, each) for each in (row, later)] == [of_requests(3), of_requests(1)]
    agent.path.write_text(torn), agent.stop()
    agent.path.unlink()
    assert [world.ok("show", each)["row"]["usage"] for each in (row, later)] == [of_requests(3), of_requests(1)]


def test_only_what_is_new_is_read_and_what_missed_the_board_is_sent_later(world, monkeypatch):
    agent = Agent(world)
    row = take(world)
    agent.answer(), agent.stop()
    offsets, read_before = [], agent.path.stat().st_size
    monkeypatch.setattr(
        conversation, "read_pieces", lambda path, at: offsets.append(at) or transcripts.read_pieces(path, at)
    )
    with monkeypatch.context() as patch:
        patch.setenv("WORKBOARD_URL", f"host={world.folder} dbname=down")
        agent.prompt(), agent.answer(), agent.answer(), agent.stop()
    assert not collect(world.session(), "a", seconds=0)
    assert recorded(world, row) == of_requests(1)
    assert collect(world.session(), "a")
    assert (recorded(world, row), min(offsets)) == (of_requests(3), read_before)


def test_the_rows_of_one_lease_share_its_usage_to_the_token(world):
    agent, rows = Agent(world), [world.add(kind="research") for _ in range(7)]
    world.ok("take", *rows, seat="a")
    agent.answer(), agent.stop()
    assert [recorded(world, row)["output_tokens"] for row in rows] == [5, 5, 4, 4, 4, 4, 4]


@pytest.mark.parametrize(
    ("vendor", "outputs"),
    [
        ("claude", {"headless.json": of_requests(1, 0.00208), "transcript.jsonl": of_requests(5, 0.01456)}),
        ("codex", {"headless.jsonl": of_requests(2)}),
        (
            "gemini",
            {
                "headless.json": of_requests(3) | {"output_tokens": 120},
                "headless.jsonl": of_requests(1) | {"output_tokens": 40},
            },
        ),
    ],
)
def test_a_headless_run_is_counted_from_its_output(world, vendor, outputs):
    world.configure(f'[vendors.mine]\nlike = "{vendor}"\nunmetered = true', seats={"a": 'vendor = "mine"'})
    backlog = BoardBacklog(world)
    for name, usage in outputs.items():
        row = backlog.add().number
        backlog.run(f"echo Loading; cat {shlex.quote(str(SAMPLES / vendor / name))}; exit 1", "--max-attempts", "1")
        assert recorded(world, row) == usage


def test_a_resumed_headless_conversation_is_not_charged_for_its_earlier_runs(world):
    doubled = "; ".join(f's/Tokens":{count}/Tokens":{2 * count}/' for count in (200, 100, 30, 900))
    runs = [
        ("claude/headless.json", "", of_requests(1, 0.00208)),
        ("claude/headless.json", f"{doubled}; s/0.00208/0.00416/g", of_requests(1, 0.00208)),
        ("codex/headless.jsonl", "", of_requests(2)),
        ("codex/headless.jsonl", "s/2400/3600/; s/1800/2700/; s/:60/:90/", of_requests(1)),
    ]
    backlog = BoardBacklog(world)
    for sample, script, usage in runs:
        row = backlog.add().number
        backlog.run(shlex.join(["sed", script, str(SAMPLES / sample)]), "--max-attempts", "1")
        assert recorded(world, row) == usage
    assert "ran    /usr/bin/bash -c ls" in world.task("log", row).out


def test_a_killed_run_is_counted_once_from_its_transcript_and_its_output(world):
    backlog, transcript = BoardBacklog(world), shlex.quote(str(world.folder / "run.jsonl"))
    payload = shlex.quote(
        json.dumps({"hook_event_name": "SessionStart", "transcript_path": str(world.folder / "run.jsonl")})
    )
    work = f"cp {shlex.quote(str(SAMPLES / 'claude/transcript.jsonl'))} {transcript}; head -3 {transcript}"
    row = backlog.add().number
    backlog.run(f"echo {payload} | workboard hook claude; {work}; kill -9 $$", "--max-attempts", "1")
    assert recorded(world, row) == of_requests(5, 0.01456)
