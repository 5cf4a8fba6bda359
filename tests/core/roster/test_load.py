import contextlib
import random
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from workboard.core.errors import InvalidError
from workboard.core.roster.load import STARTER_ROSTER, load_roster, parse_roster
from workboard.core.roster.source import MAX_BYTES

EXAMPLE = Path(__file__).parents[3] / "roster/example.toml"
HUMAN = '{ vendor = "human" }'


def parse(text):
    return parse_roster(text, Path("/team/roster.toml"))


def problems(text):
    with pytest.raises(InvalidError) as raised:
        parse(text)
    assert raised.value.message.startswith("/team/roster.toml, line ")
    return [(problem["line"], problem["message"]) for problem in raised.value.details["problems"]]


def test_example_has_thirty_seats_and_caps_on_every_repository():
    roster = load_roster(EXAMPLE)
    assert len(roster.seats) == 30
    assert {(repo.max_units, repo.max_reviews) for repo in roster.repos.values()} == {(4, 3)}
    agents = [seat for seat in roster.seats.values() if not seat.is_human]
    assert {roster.vendor(seat.vendor).launch_argv()[0] for seat in agents} == {"claude", "codex", "gemini"}


@pytest.mark.parametrize("added", ['a = { vendor = "claude" }', '[seats.a]\nvendor = "claude"'])
def test_starter_has_only_the_operator_and_can_be_appended_to(added):
    assert parse(STARTER_ROSTER).seat("operator").is_human
    assert list(parse(STARTER_ROSTER + added).seats) == ["operator", "a"]


def test_starter_is_valid_with_its_examples_uncommented():
    lines = [line.removeprefix("# ") if "=" in line or "[" in line else line for line in STARTER_ROSTER.split("\n")]
    assert parse("\n".join(lines)).seat("codex-1").host == "second"


def test_values_take_their_fields_types():
    repo = parse('[repos.api]\npath = "src"\nworktrees = "~/w"\nsetup_timeout = "90s"\nforge = "gitea"').repo("api")
    assert (repo.path, repo.worktrees) == (Path("/team/src"), Path.home() / "w")
    assert (repo.setup_timeout, repo.review.forge) == (timedelta(seconds=90), "gitea")


def test_start_folder_is_resolved_only_when_asked():
    roster = parse('[seats]\na = { vendor = "claude", dir = "~/src" }')
    assert (roster.seat("a").dir, roster.start_dir(roster.seat("a"))) == ("~/src", Path.home() / "src")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("max_unit = 4", "Did you mean 'max_units'?"),
        ('name = "x"', "unknown key"),
        ('max_units = "4"', "expected a whole number, found the text '4'"),
        ("max_units = true", "expected a whole number"),
        ("max_units = 4.5", "expected a whole number"),
        ("max_units = -1", "must be from 1"),
        ("max_reviews = 99999999999", "must be from 1"),
        ('forge = "gitlab"', "not one of none, github, gitea"),
        ("setup_timeout = 90", "expected a duration"),
        ('setup_timeout = "soon"', "is not a duration"),
        ('copy = ".env"', "expected a list"),
        ('copy = ["../.env"]', "inside the clone"),
        ('base = "--force"', "branch name"),
        ('setup = " "', "is empty"),
        ('setup = "a\\u0000"', "NUL"),
        ('worktrees = "~no-such-user/w"', "home folder"),
        ("base = main", "not valid TOML"),
        ("base = “main”", "curly quotes"),
    ],
)
def test_bad_value_is_named_with_its_line(line, complaint):
    ((number, message),) = problems(f'# repositories\n[repos.api]\npath = "api"\n{line}\n\n[seats]\n')
    assert number == 4
    assert complaint in message


def test_all_problems_are_reported_at_once_and_in_order():
    text = """\
[repos.api]
setup = '''
[seats]
b = 1
'''
copy = [
  "a", # ] "
  2,
]
[[repos.api.gates]]
run = "make"
[[repos.api.gates]]
run = "make"
path = ["x"]
[hosts.second]
ssh = "-oProxyCommand=x"
[seats]
a = { vendor = "claud", host = "second" }
b.vendor = "codex"
b.host = "third"
[vendors.codex]
reserve_percent = nan
[seat.c]
"""
    assert [(line, message.split(":")[0]) for line, message in problems(text)] == [
        (1, "repos.api"),
        (8, "repos.api.copy[2]"),
        (14, "repos.api.gates[2].path"),
        (16, "hosts.second.ssh"),
        (18, "seats.a.vendor"),
        (20, "seats.b.host"),
        (22, "vendors.codex.reserve_percent"),
        (23, "seat"),
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a-1", "a-1"),
        ("a-1", '"a-1"'),
        ("'a-1'", '"\\u0061-1"'),
        ("a-1", "A-1"),
        ("a-1", "a_1"),
        ("a-1", '"a-1 "'),
        ("a-1", '"a\u20111"'),
        ("a-1", '"a\u200b-1"'),
        ("a-1", '"ａ-1"'),
        ('"jos\u00e9"', '"jose\u0301"'),
    ],
)
@pytest.mark.parametrize("forms", ["inline inline", "inline table", "dotted table", "table table", "inline dotted"])
def test_name_defined_twice_names_both_lines(first, second, forms):
    form = {"inline": "{} = {{ vendor = 'human' }}\n", "dotted": "{}.vendor = 'human'\n"}
    form["table"] = "[seats.{}]\nvendor = 'human'"
    one, other = (form[name] for name in forms.split())
    ((line, message),) = problems(f"[seats]\n{one.format(first)}\n{other.format(second)}\n")
    assert line == 4
    assert "defined twice, on line 2 and line 4" in message


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (f'[seats.a]\nvendor = "human"\n[seats]\na = {HUMAN}', "line 1 and line 4"),
        (f"seats = {{ a = {HUMAN}, a = {HUMAN} }}", "line 1 and line 1"),
        ('[repos.api]\npath = "a"\ncopy = []\ncopy = [\n"b",\n]', "line 3 and line 4"),
        ('[hosts.a]\nssh = "a"\n[hosts.A]\nssh = "b"', "line 1 and line 3"),
        ("[seats]\n\n[seats]", "line 1 and line 3"),
    ],
)
def test_any_key_defined_twice_names_both_lines(text, lines):
    assert lines in problems(text)[0][1]


@pytest.mark.parametrize("name", ["", "a b", "a.b", "a:b", "../a", "-a", "$(id)", "a\\n", "\\u001b[2J", "a" * 65])
def test_name_that_tmux_git_or_a_shell_would_misread_is_refused(name):
    with pytest.raises(InvalidError, match=r"line 2: .*name") as raised:
        parse(f'[seats]\n"{name}" = {HUMAN}')
    assert raised.value.message.isprintable()


def test_names_may_be_in_any_script_and_a_repository_may_have_a_dot():
    roster = parse(f'[repos."next.js"]\npath = "n"\n[seats]\n"josé" = {HUMAN}')
    assert (list(roster.repos), list(roster.seats)) == (["next.js"], ["josé"])


def test_unknown_runner_key_warns_and_a_bad_value_refuses():
    (warning,) = parse("[runner]\nfrom_a_newer_version = 1").warnings
    assert "line 2: runner.from_a_newer_version: unknown key" in warning
    assert problems('[runner]\nbatch = "x"')[0][0] == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_file_reads_the_same_however_an_editor_saved_it(tmp_path, encoding, newline):
    path = tmp_path / "roster.toml"
    path.write_bytes(EXAMPLE.read_text().replace("\n", newline).encode(encoding))
    assert load_roster(path).digest == load_roster(EXAMPLE).digest


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("[seats]\n# café".encode("latin-1"), "line 2: not valid UTF-8"),
        ("[seats]".encode("utf-16-le"), "UTF-16"),
        (b"#" * (MAX_BYTES + 1), "larger than the limit"),
        (b"a = " + b"[" * 50_000, "too deeply"),
        (b"a" + b".a" * 200_000 + b" = 1", "dots"),
        (b"a = " + b"9" * 50_000, "digits"),
    ],
    ids=range(6),
)
def test_unreadable_file_is_refused_with_the_cause(tmp_path, data, complaint):
    (tmp_path / "roster.toml").write_bytes(data)
    with pytest.raises(InvalidError, match=complaint):
        load_roster(tmp_path / "roster.toml")


def test_missing_file_and_folder_are_named(tmp_path):
    with pytest.raises(InvalidError, match="there is no roster at"):
        load_roster(tmp_path / "roster.toml")
    with pytest.raises(InvalidError, match="Is a directory"):
        load_roster(tmp_path)


def test_digest_follows_what_the_board_keeps_and_nothing_else():
    digest = parse(f'[repos.r]\npath = "r"\n[seats]\na = {HUMAN}\nb = {HUMAN}').digest
    assert parse(f'# moved\nseats.b = {HUMAN}\nseats.a = {HUMAN}\n[repos.r]\npath = "/elsewhere"').digest == digest
    assert parse(f'[repos.r]\npath = "r"\nmax_units = 1\n[seats]\na = {HUMAN}\nb = {HUMAN}').digest != digest
    assert parse(f'[repos.r]\npath = "r"\n[seats]\na = {HUMAN}').digest != digest


def test_unknown_seat_gets_a_suggestion():
    with pytest.raises(InvalidError) as raised:
        load_roster(EXAMPLE).seat("Operater")
    assert (raised.value.code, raised.value.hint) == ("unknown_seat", "Did you mean 'operator'?")


def test_damaged_roster_is_read_or_refused_and_never_crashes():
    chance = random.Random(3)
    pieces = [
        "[",
        "]",
        "{",
        "}",
        '"',
        "'''",
        "=",
        ".",
        "\n",
        ",",
        "[[seats]]\n",
        "seats = 1\n",
        "\\",
        "[vendors]\n",
        "#",
    ]
    read = 0
    for _ in range(300):
        lines = EXAMPLE.read_text().split("\n")[:45]
        lines.insert(chance.randrange(len(lines)), chance.choice([*lines, *pieces]))
        text = "\n".join(lines)
        at = chance.randrange(len(text))
        with contextlib.suppress(InvalidError):
            read += bool(parse(text[:at] + chance.choice(pieces) + text[at + chance.randrange(3) :]))
    assert 0 < read < 300


def test_good_roster_loads_nothing_that_only_errors_and_profiles_need(tmp_path):
    (tmp_path / "roster.toml").write_text(STARTER_ROSTER + 'a = { vendor = "claude" }')
    script = (
        "import pathlib, sys; from workboard.core.roster.load import load_roster;"
        "load_roster(pathlib.Path('roster.toml')).agent_programs(); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert "workboard.core.roster.load" in modules
    assert not {"difflib", "workboard.core.roster.lines", "workboard.core.roster.vendor"} & set(modules)
