import pytest

from workboard.core.units import parse_duration


def test_a_refusal_names_the_holder_and_what_to_do(world):
    row = world.add()
    world.ok("take", row, seat="a")
    result = world.task("take", row, seat="b")
    assert (result.code, result.out) == (1, "")
    assert result.err.startswith(f"refused: row {row} is held by a for ")
    assert result.err.endswith("Take another: work-task take --next\n")
    assert world.task("take", row, "--refused-exit", 3, seat="b").code == 3


def test_the_default_term_is_two_hours(world):
    world.ok("take", world.add(), seat="a")
    assert world.sql("select expires_at - granted_at as term from workboard.leases")[0]["term"] == parse_duration("2h")


@pytest.mark.parametrize("term", ["0s", "999ms", "25h", "2", "soon", "-1h"])
def test_a_term_out_of_range_is_bad_usage(world, term):
    row = world.add()
    world.fails(2, "take", row, "--for", term, seat="a")
    assert world.row(row)["holder"] is None


def test_several_rows_are_taken_all_or_none(world):
    free, held = world.add(), world.add()
    world.ok("take", held, seat="a")
    assert world.fails(1, "take", free, held, seat="b")["holder"] == "a"
    world.fails(2, "take", free, 999, seat="b")
    assert world.row(free)["holder"] is None


def test_a_lease_covers_one_repository(world):
    world.repo()
    assert world.fails(1, "take", world.add(repo="api"), world.add(), seat="a")["code"] == "mixed_repos"


def test_only_ready_rows_that_wait_for_nothing_can_be_taken(world):
    inbox = world.add(ready=False)
    waiting = world.add(after=(inbox,))
    assert world.fails(1, "take", inbox, seat="a")["code"] == "state"
    assert world.fails(1, "take", waiting, seat="a")["code"] == "waiting"
    world.ok("move", inbox, "cancelled", "--reason", "Not wanted.")
    assert world.fails(1, "take", "--next", seat="a")["code"] == "nothing_free"
    world.ok("move", inbox, "done", "--evidence", "It was there all along.")
    assert world.ok("take", "--next", seat="a")["lease"]["rows"] == [waiting]


def test_next_goes_by_priority_repository_and_what_the_seat_can_do(world):
    world.repo()
    world.add_seats("gpu", keys='vendor = "scripted", can = ["gpu"]')
    plain, in_repo = world.add(priority=3), world.add(priority=4, repo="api")
    needs_gpu = world.add(priority=1, labels=("needs:gpu",))
    question = world.add(priority=0, kind="question")
    world.add(priority=0, kind="campaign")

    def next_for(seat, *flags):
        return world.ok("take", "--next", "--no-worktree", *flags, seat=seat)["lease"]["rows"]

    assert next_for("a", "--repo", "api") == [in_repo]
    assert next_for("b") == [plain]
    assert next_for("gpu") == [needs_gpu]
    assert next_for("operator") == [question]
    world.fails(1, "take", "--next", seat="c")


def test_taking_the_same_rows_again_gives_the_same_lease(world):
    row = world.add()
    assert world.ok("take", row, seat="a")["lease"] == world.ok("take", row, seat="a")["lease"]


@pytest.mark.parametrize("other", [["2"], ["--next"], ["1", "2"]])
def test_one_identity_makes_one_claim(world, other):
    world.add(), world.add()
    world.ok("take", 1, seat="a")
    assert world.fails(1, "take", *other, seat="a")["code"] == "one_claim"


@pytest.mark.parametrize("argv", [["take", 1], ["take", 2], ["extend"], ["release", "--to", "ready"], ["resume"]])
def test_a_second_shell_under_one_seat_can_do_nothing_to_the_lease(world, argv):
    world.add(), world.add()
    lease = world.ok("take", 1, seat="a")["lease"]
    assert world.fails(1, *argv, seat="a", instance="second")["code"] == "other_instance"
    assert world.ok("show", 1)["row"]["lease"] == lease


def test_the_right_fence_does_not_make_another_instance_the_holder(world):
    fence = world.ok("take", world.add(), seat="a")["lease"]["fence"]
    world.fails(1, "release", "--to", "ready", "--fence", fence, seat="a", instance="second")


def test_another_seat_can_neither_release_nor_move_a_held_row(world):
    row = world.add()
    world.ok("take", row, seat="a")
    assert world.fails(1, "release", row, "--to", "ready", seat="b")["holder"] == "a"
    assert world.fails(1, "move", row, "inbox", seat="b")["holder"] == "a"


def test_a_lease_expires_for_readers_with_no_write(world):
    row = world.add()
    world.ok("take", row, "--for", "1m", seat="a")
    world.pass_time(61)
    assert world.row(row)["holder"] is None
    assert world.sql("select * from workboard.leases") == []
    assert world.ok("ls", "--free")["total"] == 1
    assert world.ok("show", row)["row"]["attempts"][0]["outcome"] == "expired"
    assert not world.sql("select from workboard.events where kind = 'expired'")
    world.ok("note", row, "The next writer logs it.")
    assert world.sql("select seat from workboard.events where kind = 'expired'") == [{"seat": "a"}]


def test_extend_counts_from_now(world):
    world.ok("take", world.add(), "--for", "10h", seat="a")
    world.ok("extend", "--for", "1m", seat="a")
    world.pass_time(61)
    assert world.sql("select * from workboard.leases") == []


@pytest.mark.parametrize(
    "argv", [["extend"], ["release", "--to", "done", "--evidence", "x"], ["release", 1, "--to", "inbox"]]
)
@pytest.mark.parametrize("taken_over", [False, True])
def test_an_expired_holder_gets_exit_4_and_changes_nothing(world, argv, taken_over):
    row = world.add()
    world.ok("take", row, "--for", "1m", seat="a")
    world.pass_time(61)
    if taken_over:
        world.ok("take", row, seat="b")
    before = world.row(row)
    assert ("b holds it now" in world.fails(4, *argv, seat="a")["message"]) == taken_over
    assert world.row(row) == before


def test_an_old_fence_is_stale_after_the_same_seat_retakes(world):
    row = world.add()
    old = world.ok("take", row, "--for", "1m", seat="a")["lease"]["fence"]
    world.pass_time(61)
    assert world.ok("take", row, seat="a")["lease"]["fence"] > old
    world.fails(4, "extend", "--fence", old, seat="a")
    world.fails(4, "release", "--to", "ready", "--fence", old, seat="a")


def test_part_of_a_lease_can_be_released(world):
    one, two = world.add(), world.add()
    world.ok("take", one, two, seat="a")
    assert world.ok("release", one, "--to", "blocked", "--reason", "No key.", seat="a")["still_held"] == [two]
    assert world.ok("extend", seat="a")["lease"]["rows"] == [two]


def test_a_refused_release_keeps_the_lease(world):
    row = world.add(kind="research")
    world.ok("take", row, seat="a")
    world.fails(2, "release", "--to", "blocked", seat="a")
    assert world.fails(1, "release", "--to", "done", "--evidence", " ", seat="a")["code"] == "needs_evidence"
    assert world.row(row)["holder"] == "a"


def test_a_forced_release_needs_a_reason_and_is_logged(world):
    row = world.add()
    world.ok("take", row, seat="a")
    world.fails(2, "release", row, "--to", "ready", "--force")
    world.ok("release", row, "--to", "ready", "--force", "--reason", "Its machine is off.")
    assert world.sql("select row_id, forced_by, holder, reason from workboard.forced_releases") == [
        {"row_id": row, "forced_by": "operator", "holder": "a", "reason": "Its machine is off."}
    ]
    assert "released by operator: Its machine is off." in world.fails(4, "extend", seat="a")["message"]


def test_force_does_not_excuse_evidence(world):
    row = world.add()
    world.ok("take", row, seat="a")
    world.fails(1, "release", row, "--to", "done", "--force", "--reason", "Trust me.")


def test_a_seat_that_is_not_in_the_roster_cannot_act(world):
    row = world.add()
    assert world.fails(2, "take", row, seat="stranger")["code"] == "unknown_seat"
    assert world.fails(2, "note", row, "x", "--as", "stranger")["code"] == "unknown_seat"
    assert world.fails(2, "take", row, seat=None)["code"] == "no_seat"
    assert world.ok("show", row, seat=None)["row"]["holder"] is None


def test_a_seat_that_is_not_yet_synced_is_told_so(world):
    with (world.home / "roster.toml").open("a") as roster:
        roster.write('new = { vendor = "scripted" }\n')
    assert "roster sync" in world.fails(2, "take", world.add(), seat="new")["hint"]


def test_a_seat_holds_several_leases_only_as_named_units(world):
    one, two = world.add(), world.add()
    world.ok("take", one, "--unit", "parser", seat="a")
    world.fails(1, "take", two, "--unit", "parser", seat="a")
    world.ok("take", two, "--unit", "lexer", seat="a")
    assert world.fails(2, "extend", seat="a")["code"] == "which_unit"
    world.ok("release", "--to", "ready", "--unit", "parser", seat="a")
    assert world.ok("extend", seat="a")["lease"]["unit"] == "lexer"


def test_a_holder_that_is_told_only_one_of_its_rows_finds_its_lease(world):
    rows = [world.add(), world.add()]
    lease = world.ok("take", *rows, seat="a")["lease"]
    again = world.ok("take", rows[1], seat="a")["lease"]
    assert (again["fence"], again["rows"]) == (lease["fence"], rows)
