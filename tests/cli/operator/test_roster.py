import pytest

from tests.support.world import run_in_process


@pytest.fixture
def roster(tmp_path):
    """Run `workboard roster …` on the given text, with no board."""

    def run(text, *argv):
        (tmp_path / "roster.toml").write_text(text)
        return run_in_process("workboard", ["roster", *argv], {"WORKBOARD_HOME": str(tmp_path)})

    return run


def test_check_needs_no_board_and_warns_without_failing(roster, tmp_path):
    text = """
    [repos.api]
    path = "gone"
    [hosts.second]
    ssh = "second"
    [seats]
    here = { vendor = "gemini", effort = "high", dir = "nowhere" }
    there = { vendor = "claude", effort = "high", dir = "nowhere", host = "second" }
    """
    result = roster(text, "check", "--json")
    assert result.code == 0
    assert result.json["warnings"] == [
        f"repos.api: there is no clone at {tmp_path}/gone",
        "seats.here: its effort can't be set at launch, since vendor gemini has no effort_flag",
        f"seats.here: there is no folder {tmp_path}/nowhere",
    ]


def test_check_warns_of_an_empty_file(roster):
    assert "no seats" in roster("", "check").err


def test_check_exits_2_and_names_the_line(roster):
    text = '[seats]\na = { vendor = "human" }\nA = { vendor = "human" }'
    plain, answer = roster(text, "check"), roster(text, "check", "--json").json
    assert (plain.code, plain.out) == (2, "")
    assert "roster.toml, line 3: seats.A: defined twice, on line 2 and line 3" in plain.err
    assert (answer["code"], [problem["line"] for problem in answer["problems"]]) == ("bad_roster", [3])


def test_show_lists_seats_in_the_files_order(roster, tmp_path):
    text = '[repos.api]\npath = "api"\n[seats]\nz = { vendor = "human" }\na = { vendor = "codex", can = ["gpu", "db"] }'
    answer = roster(text, "show", "--json").json
    assert [(seat["name"], seat["can"]) for seat in answer["seats"]] == [("z", []), ("a", ["db", "gpu"])]
    assert answer["repos"][0]["path"] == str(tmp_path / "api")
    assert "db, gpu" in roster(text, "show").out


def test_seat_can_act_once_synced_and_not_once_removed(world):
    row, path = world.add(), world.home / "roster.toml"
    path.write_text(path.read_text().replace("\nc = ", "\nd = "))
    world.fails(2, "note", row, "hello", seat="d")

    answer = world.workboard("roster", "sync", "--json").json
    assert (answer["changed"], answer["added"], answer["removed"]) == (True, ["d"], ["c"])
    world.ok("note", row, "hello", seat="d")
    world.fails(2, "note", row, "hello", seat="c")


def test_comment_or_faulty_roster_changes_nothing_on_the_board(world):
    path, events = world.home / "roster.toml", world.sql("select * from workboard.events")
    path.write_text(path.read_text() + "# a comment\n")
    assert world.workboard("roster", "sync", "--json").json["changed"] is False
    path.write_text(path.read_text() + 'd = { vendor = "nobody" }\n')
    assert world.workboard("roster", "sync").code == 2
    assert world.sql("select * from workboard.events") == events
