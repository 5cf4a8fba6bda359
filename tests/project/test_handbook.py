"""The handbook's links lead somewhere, its commands exist, and its examples run."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.tmux import private_tmux
from tests.support.world import git, wait_for
from workboard.cli import frame
from workboard.workflows.demo.stage import ANY_HOST

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "handbook").glob("*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        other = page.parent / target if target else page
        assert other.exists(), target
        assert not anchor or anchor in anchors(other), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(handbook/{page.name})" not in PAGES[0].read_text()] == []


def test_the_roster_reference_is_up_to_date():
    done = subprocess.run([sys.executable, ROOT / "scripts/reference", "--check"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`((?:\w+/)+[a-z_]*(?:\.py|\.sql)?)`", (ROOT / "handbook/architecture.md").read_text())
    assert len(named) > 20
    assert [name for name in named if not ((ROOT / "workboard" / name).exists() or (ROOT / name).exists())] == []


def test_every_command_and_option_that_is_shown_exists():
    roots = {program: frame.root(program) for program in ("work-task", "workboard")}
    unknown = []
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        for program, line in re.findall(
            r"(?:^|`|\$ |\$\()(work-task|workboard) ([a-z]+\b(?!:)[^`\n]*)", text, re.MULTILINE
        ):
            name, *words = re.split(r" (?:--|#|\||&&) ", re.sub(r'"[^"]*"', "TEXT", line))[0].replace(")", " ").split()
            command = roots[program].get_command(None, name)
            if command and words and words[0] in getattr(command, "commands", ()):
                command = command.commands[words[0]]
            options = {
                flag for option in getattr(command, "params", ()) for flag in (*option.opts, *option.secondary_opts)
            }
            if not command or not {word for word in words if word.startswith("--")} <= options | {"--help"}:
                unknown.append(f"{page.name}: {program} {line}")
    assert unknown == []


@each_page
def test_the_toml_parses(page):
    for block in blocks(page, "toml"):
        assert tomllib.loads(block)


def test_the_sql_runs(world):
    world.ok("take", world.add(), seat="a")
    queries = [block for page in PAGES for block in blocks(page, "sql")]
    assert len(queries) > 2
    world.sql("set role workboard_reader")
    for query in queries:
        assert world.connection.execute(query).description, query


def test_the_python_example_finishes_its_row(world):
    [example] = blocks(ROOT / "handbook/reference.md", "python")
    subprocess.run([sys.executable, "-c", example], check=True)
    assert world.row(1)["state"] == "done"


@pytest.mark.slow
def test_the_examples_for_rows_and_leases_run(world):
    world.repo()
    world.add_seats("claude-1")
    script = "".join(block for name in ("rows", "leases") for block in blocks(ROOT / f"handbook/{name}.md", "sh"))
    done = subprocess.run(
        ["sh", "-ec", script], env=os.environ | world.seat_env("operator"), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert world.ok("show", 1)["row"]["attempts"][0]["reason"] == "Out of quota."


@pytest.mark.slow
def test_the_quickstart_merges_a_change_by_hand_and_a_campaign_by_the_autopilot(world, monkeypatch):
    """With the scripted stand-in in the seat, which needs no `setup`."""
    repository = world.repo()
    world.add_seats("claude-1")
    world.configure(ANY_HOST)
    _, start, send, land, campaign, _ = blocks(ROOT / "handbook/quickstart.md", "sh")
    start, removed = re.subn(r"(?m)^workboard setup .*\n", "", start)
    assert removed == 1, "`setup` would edit the settings of whoever runs the tests"

    def run(script):
        env = os.environ | world.seat_env("operator")
        done = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    with private_tmux() as tmux:
        monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmux.socket))
        run(start + send)
        wait_for(lambda: world.row(1)["state"] == "in_review", 200)
        run(land.replace("SHA", world.row(1)["head_commit"]))

        roster = blocks(ROOT / "handbook/quickstart.md", "toml")[1].replace('"claude"', '"scripted"')
        (world.home / "roster.toml").write_text(roster.replace("~/src/api", str(repository.clone)) + ANY_HOST)
        run(campaign.removesuffix("workboard autopilot run\n"))
        with world.spawn("workboard", "autopilot", "run") as autopilot:
            try:
                wait_for(lambda: world.row(2)["state"] == "done", 600)
            finally:
                autopilot.kill()
    for row in (1, 3, 4):
        assert world.row(row)["state"] == "done"
        git(repository.origin, "merge-base", "--is-ancestor", world.row(row)["head_commit"], "main")
    assert world.sql("select row_id from workboard.returns") == [{"row_id": 3}]
