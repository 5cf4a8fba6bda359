from pathlib import Path

import pytest

from workboard.core.errors import InvalidError
from workboard.core.roster.load import parse_roster
from workboard.core.roster.model import shipped_vendors
from workboard.core.roster.vendor import shipped_vendor


def parse(text):
    return parse_roster(text, Path("/team/roster.toml"))


def test_only_people_and_the_stand_in_are_shipped_unmetered():
    assert {name for name in shipped_vendors() if shipped_vendor(name).meter.unmetered} == {"human", "scripted"}


@pytest.mark.parametrize(
    ("vendor", "argv"),
    [
        ("claude", ["claude", "--model", "a b; c", "--effort", "high"]),
        (
            "codex",
            [
                "codex",
                "--no-daemon",
                "-c",
                "allow_login_shell=false",
                "--model",
                "a b; c",
                "-c",
                "model_reasoning_effort=high",
            ],
        ),
        ("gemini", ["gemini", "--model", "a b; c"]),
    ],
)
def test_model_and_effort_each_stay_one_argument(vendor, argv):
    assert shipped_vendor(vendor).launch_argv("a b; c", "high") == argv


def test_override_changes_only_the_keys_that_it_names():
    codex = parse('[vendors.codex]\nusage_dir = "use"\nscreen.busy = ["whirring"]').vendor("codex")
    shipped = shipped_vendor("codex")
    assert (codex.meter.usage_dir, [rule.pattern for rule in codex.screen.busy]) == (Path("/team/use"), ["whirring"])
    assert (codex.command, codex.screen.box_top) == (shipped.command, shipped.screen.box_top)


def test_new_vendor_can_start_from_a_shipped_one():
    roster = parse('[vendors.work]\nlike = "claude"\nenv.CLAUDE_CONFIG_DIR = "/w"\n[seats]\na = { vendor = "work" }')
    work = roster.vendor("work")
    assert (work.profile, work.env, work.launch_argv()) == ("claude", {"CLAUDE_CONFIG_DIR": "/w"}, ["claude"])


@pytest.mark.parametrize(
    ("keys", "family", "profile"),
    [
        ("", "mine", "mine"),
        ('like = "claude"', "claude", "claude"),
        ('like = "claude"\nfamily = "glm"', "glm", "claude"),
        ('family = " Claude"', "claude", "mine"),
    ],
)
def test_family_is_what_a_vendor_is_like_unless_it_says_otherwise(keys, family, profile):
    mine = parse(f"[vendors.mine]\n{keys}").vendor("mine")
    assert (mine.family, mine.profile) == (family, profile)


def test_vendor_with_no_command_says_where_to_set_one():
    with pytest.raises(InvalidError, match="no launch command"):
        parse("[vendors.mine]").vendor("mine").launch_argv()


def test_agent_programs_are_the_vendors_names_unless_listed():
    programs = parse('[vendors.aider]\n[vendors.mine]\nprograms = ["my-agent"]').agent_programs()
    assert {"claude", "codex", "gemini", "aider", "my-agent"} <= programs
    assert not {"human", "mine"} & programs


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('screen.busy = ["("]', "not a regular expression"),
        ('screen.model = "x"', "needs a .group."),
        ('command = "a \'b"', "can't be split"),
        ('model_flag = "--model"', "where the value goes"),
        ('clear_command = "/clear\\n"', "one line"),
        ('like = "claud"', "Did you mean 'claude'"),
        ("reserve_percent = 150", "from 0 to 100"),
    ],
)
def test_bad_profile_is_refused_when_the_roster_loads(line, complaint):
    with pytest.raises(InvalidError, match=f"line 2: .*{complaint}"):
        parse(f"[vendors.mine]\n{line}")


def test_shipped_vendor_spelt_another_way_is_not_taken_for_a_new_one():
    with pytest.raises(InvalidError, match="spelt 'codex'"):
        parse("[vendors.Codex]\nreserve_percent = 5")


def test_unknown_vendor_is_not_read_as_a_path():
    with pytest.raises(InvalidError, match="there is no vendor"):
        shipped_vendor("../profiles/claude")
