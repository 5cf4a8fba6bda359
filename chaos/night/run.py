"""Setting up the night, killing things during it, and knowing when it is over."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from unittest import mock

import psycopg
from psycopg.rows import dict_row

from benchmarks.harness import Bench, fresh_board
from chaos.night import check, evidence, journal, script
from chaos.night.person import NEEDS, Person
from chaos.night.script import Fault, Mishap, ScriptedRow
from chaos.night.terminal import SCREEN_RULES
from chaos.run import crash_server
from tests.support.tmux import PrivateTmux, private_tmux
from tests.support.world import BIN, GIT_ENV, make_repository, run_in_process
from workboard.adapters.host.tree import Tree
from workboard.board.server.private import PrivateServer

RULES = evidence.Rules(
    families={"ash-1": "ash", "ash-2": "ash", "elm-1": "elm", "elm-2": "elm", "ash-headless": "ash"},
    max_attempts=3,
    max_reworks=2,
)

_BY_KEYS = "elm-2"  # the other terminals get their rows by launch
_LOOK = 0.5  # seconds between the person's looks at the needs
_PROGRESS = """
select count(*) as moves, count(distinct row_id) filter (where data ->> 'to' = 'in_review') as built
from workboard.events where kind = 'moved'
"""


@dataclass(frozen=True)
class Plan:
    seed: int
    rows: int
    faults: int
    mishaps: Sequence[Mishap]
    patience: float
    keep: Path | None


@dataclass(frozen=True)
class Result:
    evidence: evidence.Evidence
    seconds: float


def run(plan: Plan) -> Result:
    scripted = script.rows(plan.seed, plan.rows, plan.mishaps)
    with ExitStack() as undo:
        bench = undo.enter_context(fresh_board())
        tmux = undo.enter_context(private_tmux())
        processes = Tree(home=bench.home)
        undo.enter_context(_operators_shell(bench, tmux))
        _set_stage(bench.home, processes)
        ids = _add_rows(scripted)
        beyond_help = {row for row, each in zip(ids, scripted, strict=True) if not each.finishes}

        night = _Night(bench, tmux, processes, Person(bench.home, tmux, beyond_help))
        undo.callback(night.end)
        started = time.monotonic()
        night.endure(script.faults(plan.seed, plan.faults), len(ids) - len(beyond_help), plan.patience)
        seconds = time.monotonic() - started

        with night.server.lock():
            night.server.start()
        found = evidence.gather(bench.url, bench.home, script.REPOS, RULES)
        if plan.keep:
            _keep(plan.keep, bench, tmux, found)
        return Result(found, seconds)


@contextmanager
def _operators_shell(bench: Bench, tmux: PrivateTmux) -> Iterator[None]:
    """Give this process the operator's environment, which has no way to reach the user's own board or tmux."""
    env = {name: value for name, value in bench.env.items() if not name.startswith(("TMUX", "GIT_"))} | GIT_ENV
    env |= {
        "WORKBOARD_SEAT": "operator",
        "WORKBOARD_TMUX_SOCKET": str(tmux.socket),
        "TMUX_TMPDIR": str(tmux.socket.parent),
        "PATH": f"{BIN}{os.pathsep}{env['PATH']}",
    }
    with mock.patch.dict(os.environ, env, clear=True):
        yield


def _set_stage(stage: Path, processes: Tree) -> None:
    for repo in script.REPOS:
        make_repository(stage / repo)
    (stage / "happened").mkdir()
    for name in ("journal", "notified"):
        (stage / name).touch()
    (stage / "roster.toml").write_text(_roster(stage, processes))
    _command("workboard", "roster", "sync")


def _roster(stage: Path, processes: Tree) -> str:
    agent = shlex.join([sys.executable, "-m", "chaos.night.agent", str(stage)])
    env = {"PYTHONPATH": str(Path(__file__).parents[2]), **processes.environment}
    text = f"""
[autopilot]
interval = "2s"
nudge_after = "3s"
max_reworks = {RULES.max_reworks}
[dispatch]
max_attempts = {RULES.max_attempts}
[runner]
max_attempts = {RULES.max_attempts}
[fleet]
interval = "15s"
[notify]
command = "cat >> notified"
"""
    for repo in script.REPOS:
        text += f"""
[repos.{repo}]
path = "{repo}/clone"
review_rows = true
other_vendor = true
human_paths = ["guarded"]
gates = [{{ run = "! ls rows/*/red" }}]
auto_merge = true
"""
    for family, route in product(sorted(set(RULES.families.values())), ("launch", "keys")):
        text += f"""
[vendors.{family}-{route}]
family = "{family}"
prompt_flag = "{{prompt}}"
deliver = "{route}"
command = {json.dumps(f"{agent} terminal")}
env = {{ {", ".join(f"{name} = {json.dumps(value)}" for name, value in env.items())} }}
unmetered = true
clear_confirmed_by = "screen"
paste_wait = "50ms"
[vendors.{family}-{route}.screen]{SCREEN_RULES}"""
    text += '\n[seats]\noperator = { vendor = "human" }\n'
    for seat, family in RULES.families.items():
        headless = f'can = ["headless"], run = {json.dumps(f"{agent} headless")}'
        kind = headless if seat.endswith("headless") else 'can = ["terminal"]'
        route = "keys" if seat == _BY_KEYS else "launch"
        text += f'{seat} = {{ vendor = "{family}-{route}", account = "{seat}", {kind} }}\n'
    return text


def _add_rows(scripted: Sequence[ScriptedRow]) -> list[int]:
    """Add the script's rows. Those that can be finished make up a campaign."""

    def add(title: str, *flags: object) -> int:
        waiver = ("--waive-brief", "No model reads it.", "--allow-duplicate")
        return json.loads(_command("work-task", "add", title, "--ready", *waiver, "--json", *flags))["row"]["id"]

    campaign = add("The night's work", "--kind", "campaign") if any(row.finishes for row in scripted) else None
    ids: list[int] = []
    for place, row in enumerate(scripted):
        flags = ["--repo", row.repo, "--priority", row.priority]
        flags += ["--body", f"Mishap: {row.mishap}" if row.mishap else "Nothing goes wrong."]
        flags += [word for other in row.after for word in ("--after", ids[other])]
        flags += ["--label", f"needs:{row.needs}"] if row.needs else []
        flags += ["--parent", campaign] if row.finishes else []
        ids.append(add(f"Piece {place}", *flags))
    return ids


def _command(program: str, *words: object) -> str:
    done = run_in_process(program, words)
    if done.code:
        raise RuntimeError(f"{program} {words} exited {done.code}: {done.err or done.out}")
    return done.out


def _keep(folder: Path, bench: Bench, tmux: PrivateTmux, found: evidence.Evidence) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in [bench.home / "journal", bench.home / "roster.toml", *bench.home.glob("autopilot-*.log")]:
        shutil.copy(path, folder)
    for name in ("events", "waits"):
        (folder / name).write_text("".join(json.dumps(each) + "\n" for each in getattr(found, name)))
    for seat in RULES.families:
        with suppress(subprocess.CalledProcessError):
            (folder / f"{seat}.screen").write_text(tmux("capture-pane", "-p", "-t", f"={seat}:"))


class _Night:
    """Signals go only to the autopilots, the tmux server and the Postgres of this run."""

    def __init__(self, bench: Bench, tmux: PrivateTmux, processes: Tree, person: Person) -> None:
        self.bench = bench
        self.stage = bench.home
        self.tmux = tmux
        self.processes = processes
        self.person = person
        self.server = PrivateServer(bench.home)
        self.connection: psycopg.Connection[journal.Entry] | None = None
        self.autopilots: list[subprocess.Popen[bytes]] = []
        self.started = 0

    def endure(self, faults: list[Fault], finishing: int, patience: float) -> None:
        """Spread the faults over the work, until nothing is left to do or no row has moved for `patience` seconds."""
        total, moves, deadline = len(faults), 0, time.monotonic() + patience
        while time.monotonic() < deadline:
            self.keep_two_autopilots()
            time.sleep(_LOOK)
            try:
                needs = self.query(NEEDS)
                rows = self.query("select id, kind, state, after, parent, holder from workboard.board")
                [progress] = self.query(_PROGRESS)
            except psycopg.OperationalError:
                self.connection = None  # it is for the fleet to bring Postgres back
                continue
            if progress["moves"] > moves:
                moves, deadline = progress["moves"], time.monotonic() + patience
            self.person.attend(needs)
            if faults and progress["built"] >= finishing * (total - len(faults) + 1) / (total + 1):
                if self.kill(faults[0]):
                    journal.write(self.stage, "killed", fault=faults.pop(0))
            elif self.is_over(rows, needs):
                return

    def is_over(self, rows: list[journal.Entry], needs: list[journal.Entry]) -> bool:
        """Whether all that is left is beyond the person's help, and they have been told of it."""
        told = {need["row"] for need in evidence.notified(self.stage) if need["kind"] in check.GIVEN_UP}
        standing = {need["row"] for need in needs if need["kind"] in check.GIVEN_UP and need["row"] in told}
        return len(standing) == len(needs) and not check.stranded(rows, standing & set(self.person.beyond_help))

    def query(self, statement: str) -> list[journal.Entry]:
        self.connection = self.connection or psycopg.connect(self.bench.url, autocommit=True, row_factory=dict_row)
        return self.connection.execute(statement).fetchall()

    def keep_two_autopilots(self) -> None:
        """Replace one that was killed, as a service manager would."""
        for ended in [each for each in self.autopilots if each.poll() is not None]:
            self.autopilots.remove(ended)
            if ended.returncode != -signal.SIGKILL:
                logs = "".join(path.read_text()[-2000:] for path in self.stage.glob("autopilot-*.log"))
                raise RuntimeError(f"an autopilot ended by itself, with exit code {ended.returncode}:\n{logs}")
        while len(self.autopilots) < 2:
            self.started += 1
            with (self.stage / f"autopilot-{self.started}.log").open("w") as log:
                argv, env = [BIN / "workboard", "autopilot", "run"], os.environ | self.processes.environment
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                self.autopilots.append(
                    subprocess.Popen(argv, env=env, cwd=self.stage, start_new_session=True, **streams)
                )

    def kill(self, fault: Fault) -> bool:
        """Kill it with SIGKILL. False if that has to wait."""
        match fault:
            case Fault.AUTOPILOT:
                leases = self.query("select process from workboard_private.autopilot")
                active = [each for each in self.autopilots if f"/{each.pid}/" in str(leases)]
                for each in active:
                    each.kill()
                return bool(active)
            case Fault.TMUX:
                # It would take a hung agent with it, which the autopilot would then never have to notice.
                if any(each["what"] == "busy" and each["at"] > time.time() - 5 for each in journal.read(self.stage)):
                    return False
                try:
                    os.kill(int(self.tmux("display-message", "-p", "#{pid}")), signal.SIGKILL)
                except subprocess.CalledProcessError:
                    return False
            case Fault.POSTGRES:
                crash_server(self.server)
        return True

    def end(self) -> None:
        self.processes.end()
        for each in self.autopilots:
            each.kill()
            each.wait()
        if self.connection:
            self.connection.close()
