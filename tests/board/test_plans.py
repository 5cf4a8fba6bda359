"""The hot commands must not read more of a large board than of a small one. EXPLAIN says what each statement read."""

from benchmarks import boards
from tests.support.plans import explaining, nodes, rows_read
from workboard.board import leases, rows, waits
from workboard.board.leases import Claimant
from workboard.core.leases import DEFAULT_TERM, Instance
from workboard.core.rows import Proof, State

GROWING = {"rows", "briefs", "notes", "dependencies", "leases", "holds", "events", "requests"}
WHO = Claimant("seat-0", Instance("planner"))


def take_and_release(board, **where):
    lease = leases.take(board, WHO, DEFAULT_TERM, **where).lease
    leases.extend(board, WHO, None)
    rows.release(board, WHO, State.DONE, {lease.rows[0]: Proof(evidence="Seen.")})


def test_the_hot_commands_read_a_handful_of_rows_by_index(world):
    world.configure('[repos.api]\npath = "api"', seats={"seat-0": 'vendor = "scripted"'})
    boards.fill(world.url, 12_000, seats=1, brief_bytes=75)
    board = world.session().board
    plans = explaining(board)

    commands = {
        "ls": (lambda: rows.ls(board, rows.Filter()), "rows_in_order"),
        "ls --repo": (lambda: rows.ls(board, rows.Filter(repo="api")), "rows_in_order"),
        "ls WORDS": (lambda: rows.ls(board, rows.Filter(words="4242")), "briefs_search"),
        "show": (lambda: rows.show(board, 5000), "notes_by_row"),
        "take --next": (lambda: take_and_release(board), "rows_queued"),
        "take --next --repo": (lambda: take_and_release(board, repo="api"), "rows_queued"),
    }
    for name, (command, index) in commands.items():
        plans.clear()
        command()
        steps = [(plan["Query Text"], node) for plan in plans for node in nodes(plan["Plan"])]
        used = {node["Index Name"] for _, node in steps if "Index Name" in node}
        assert any(each.startswith(index) for each in used), f"{name} used {used}"
        for statement, node in steps:
            if node.get("Relation Name") in GROWING:
                read = rows_read(node)
                assert read <= 250, f"{name}: {node['Node Type']} read {read} of {node['Relation Name']} in {statement}"


def test_a_release_reads_no_other_seats_holds_though_none_was_open_at_the_last_analyze(world):
    world.configure('[repos.api]\npath = "api"', seats={f"seat-{n}": 'vendor = "scripted"' for n in range(20)})
    boards.fill(world.url, 600, seats=20, brief_bytes=75)
    boards.occupy(world.url, range(1, 20))
    board = world.session().board
    leases.take(board, WHO, DEFAULT_TERM)
    plans = explaining(board)
    rows.release(board, WHO, State.READY, {})
    scans = [(plan["Query Text"], node) for plan in plans for node in nodes(plan["Plan"])]
    reads = {statement: rows_read(node) for statement, node in scans if node.get("Relation Name") == "holds"}
    assert max(reads.values()) == 1, reads


def test_a_rows_wait_reads_each_open_lease_once_though_none_was_open_at_the_last_analyze(world):
    world.configure('[repos.api]\npath = "api"', seats={f"seat-{n}": 'vendor = "scripted"' for n in range(31)})
    boards.fill(world.url, 600, seats=31, brief_bytes=75)
    boards.occupy(world.url, range(1, 31))
    free = world.sql("select id from workboard.free_rows limit 1")[0]["id"]
    board = world.session().board
    plans = explaining(board)
    waits.waits(board, [free])
    scans = [(plan["Query Text"], node) for plan in plans for node in nodes(plan["Plan"])]
    reads = [(rows_read(node), statement) for statement, node in scans if node.get("Relation Name") == "leases"]
    assert max(reads)[0] <= 60, max(reads)
