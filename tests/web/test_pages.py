import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape

import psycopg
import pytest
from starlette.testclient import TestClient

from tests.support.hostile import ESCAPES, MARKUP
from tests.support.screens import HEAD, finish_row, put_in_review
from tests.support.transcripts import Agent
from tests.support.world import commit
from workboard.board import dashboards
from workboard.web import pages
from workboard.web.graph import lay_out
from workboard.workflows.dashboard.overview import Refresher


def columns(page):
    """Each column that has rows: its total, and the ids on its cards."""
    found = re.findall(r'id="column-(\w+)".*?class="count">([\d,]+)<(.*?)</section>', page.text, re.DOTALL)
    cards = r'class="card" href="/rows/(\d+)"'
    return {name: (int(total), [*map(int, re.findall(cards, rest))]) for name, total, rest in found if total != "0"}


def test_each_row_is_in_one_column_with_the_urgent_and_the_newly_done_first(world, visit):
    older, newer = finish_row(world), finish_row(world)
    inbox, ready, urgent, held = world.add(ready=False), world.add(), world.add(priority=0), world.add()
    in_review = put_in_review(world, world.add())
    world.ok("take", held, "--for", "1h", seat="a")
    assert columns(visit().get("/")) == {
        "inbox": (1, [inbox]),
        "ready": (2, [urgent, ready]),
        "held": (1, [held]),
        "in_review": (1, [in_review]),
        "done": (2, [newer, older]),
    }
    world.pass_time(3600)
    assert columns(visit().get("/"))["ready"] == (3, [urgent, ready, held])


def test_search_and_filters_narrow_every_column_and_its_total(world, visit):
    world.configure('[repos.api]\npath = "api"')
    done = finish_row(world, "Measure the uploads")
    fix, labelled = world.add("Retry an upload", kind="fix", repo="api"), world.add(labels=("a&b c",))
    world.ok("take", labelled, seat="a")
    client = visit()
    assert columns(client.get("/?q=upload")) == {"ready": (1, [fix]), "done": (1, [done])}
    for narrowed in ("repo=api", "kind=fix", "q=upload&repo=api", "q=&kind=&state=ready"):
        assert columns(client.get(f"/?{narrowed}")) == {"ready": (1, [fix])}
    assert columns(client.get("/", params={"label": "a&b c"})) == {"held": (1, [labelled])}
    assert columns(client.get("/?q=nowhere")) == {}
    assert client.get("/", params={"q": f"#{fix}"}).url.path == f"/rows/{fix}"


def test_every_row_of_a_long_column_can_be_reached(world, visit):
    rows = [world.add() for _ in range(125)]
    client, address, seen = visit(), "/", []
    while more := re.search(r'href="([^"]+)#rows">\d+ more', client.get(address).text):
        address = more[1].replace("&amp;", "&")
        seen += columns(client.get(address))["ready"][1]
    assert seen == rows


@pytest.mark.parametrize(
    ("status", "addresses"),
    [
        (404, ["/rows/9", "/rows/x", "/rows/-1", "/rows/" + "9" * 5000, "/nothing", "/static/%2e%2e/pages.py"]),
        (400, ["/?kind=x", "/?state=x", "/?repo=x", "/?state=ready&page=0", "/?q=%00", "/?q=" + "x" * 501]),
        (200, ["/?q=';--", "/?q=the", "/?q=%ff", "/?state=held&page=1000000"]),
    ],
)
def test_an_odd_address_gets_a_page_that_explains(visit, status, addresses):
    client = visit()
    for address in addresses:
        page = client.get(address)
        assert (address, page.status_code, "<main" in page.text) == (address, status, True)


def test_a_board_that_is_down_is_said_to_be_and_the_page_comes_back_with_it(world, visit, postgres):
    client, name = visit(), world.connection.info.dbname
    assert client.get("/").status_code == 200
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"alter database {name} allow_connections false")
        admin.execute("select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = %s", (name,))
        page = client.get("/")
        admin.execute(f"alter database {name} allow_connections true")
    assert (page.status_code, "workboard db status" in page.text) == (503, True)
    assert client.get("/").status_code == 200


def test_nothing_but_reading_is_possible(world, visit):
    row, client = world.add(), visit()
    writes = world.sql("select writes from workboard_private.head")
    for path in ("/", f"/rows/{row}"):
        assert [client.request(method, path).status_code for method in ("GET", "POST", "DELETE")] == [200, 405, 405]
    assert world.sql("select writes from workboard_private.head") == writes


def test_row_text_is_escaped_and_only_a_web_address_becomes_a_link(world, visit):
    row = world.add(ESCAPES + MARKUP[0], body=MARKUP[1], kind="question")
    world.sql("update workboard_private.rows set pr_url = 'javascript:alert(1)'")
    for page in map(visit().get, ("/", f"/rows/{row}")):
        assert "&lt;script&gt;window" in page.text
        assert not re.search('<script>|<img src=x|href="javascript|\x1b|\u202e', page.text)
        assert "default-src 'none'" in page.headers["content-security-policy"]


def test_the_graph_runs_left_to_right_and_leaves_out_implied_arrows(world):
    first = world.add()
    left, right = world.add(after=(first,)), world.add(after=(first,))
    last = world.add(after=(first, left, right))
    world.add()
    around = dashboards.surroundings(world.session().board, last)
    drawn = lay_out(around.rows, around.edges)
    x = {node.row.id: node.x for node in drawn.nodes}
    assert x[first] < x[left] == x[right] < x[last]
    assert len({(node.x, node.y) for node in drawn.nodes}) == len(drawn.nodes) == 4
    assert len(drawn.arrows) == 4


def words(html):
    return " ".join(unescape(re.sub("<[^>]+>", "", html)).split())


def card(page, row):
    return words(re.search(f'<a class="card" href="/rows/{row}">.*?</a>', page.text, re.DOTALL)[0])


def test_each_card_says_what_why_says_and_one_in_review_how_long_it_has_been(world, visit):
    free, held, blocked, inbox = world.add(), world.add(), world.add(), world.add(ready=False)
    later, in_review = world.add(after=(free,)), put_in_review(world, world.add())
    world.ok("move", blocked, "blocked", "--reason", "No key")
    world.pass_time(3 * 3600)
    world.ok("take", held, seat="a"), world.ok("edit", in_review, "--priority", 1)
    page = visit().get("/")
    waits = world.sql("select row_id, message from workboard.waits")
    assert {wait["row_id"] for wait in waits} == {free, held, blocked, inbox, later, in_review}
    for wait in waits:
        assert wait["message"] in card(page, wait["row_id"])
    assert "Waits for you: it is blocked: No key" in card(page, blocked)
    assert "in review 3h" in card(page, in_review)
    assert "In reviewfor 3h" in words(visit().get(f"/rows/{in_review}").text)


def test_the_page_and_ls_find_a_row_by_its_id_and_by_its_source_id_or_label_in_any_case(world, visit):
    plain, imported, labelled = world.add("Plain"), world.add("Imported"), world.add("Labelled", labels=("bug",))
    world.sql("update workboard_private.rows set source_id = 'BACK-453.a' where id = %s", imported)
    client = visit()
    for search, row in ((plain, plain), (f" {plain} ", plain), ("back-453.A", imported), ("BACK-453.a", imported)):
        assert columns(client.get("/", params={"q": search})) == {"ready": (1, [row])}
        assert [found["id"] for found in world.ok("ls", search)["rows"]] == [row]
    assert [found["id"] for found in world.ok("ls", f"#{plain}")["rows"]] == [plain]
    page = client.get("/?label=Bug")
    assert columns(page) == {"ready": (1, [labelled])}
    assert [found["id"] for found in world.ok("ls", "--label", "Bug")["rows"]] == [labelled]
    assert "1 row matches" in page.text
    for nothing in ("9" * 30, "#" + "9" * 30, "#²"):
        assert "0 rows match" in client.get("/", params={"q": nothing}).text


def test_a_page_past_the_end_is_the_last_one(world, visit, monkeypatch):
    monkeypatch.setattr(pages, "_ON_A_PAGE", 2)
    rows, client = [world.add() for _ in range(4)], visit()
    for address in ("/?state=ready&page=99", "/?state=ready&q=work&page=3"):
        page = client.get(address)
        assert columns(page) == {"ready": (4, rows[2:])}
        assert "Page 2 of 2" in page.text
        assert 'page=1#rows">Previous' in page.text


def test_a_rows_page_has_the_whole_commit_id_and_the_history_of_show(world, visit):
    row = world.add()
    world.ok("edit", row, "--priority", 0), put_in_review(world, row)
    page = visit().get(f"/rows/{row}").text
    assert f'<code class="commit">{HEAD}</code>' in page
    history = [f"{line['who']} {line['what']}" for line in world.ok("show", row, "--history")["history"]]
    assert history[1] == "operator changed priority from 2 to 0"
    assert all(line in words(page) for line in history)


def test_each_quota_window_has_its_reset_and_a_long_one_its_pace(world):
    now = datetime.now(UTC)
    windows = [(300, 40, timedelta(hours=3.5)), (10080, 60, timedelta(days=6.5)), (43200, 10, timedelta(days=15.5))]
    sample = {
        "data_at": now.isoformat(),
        "windows": [
            {"window_minutes": minutes, "used_percent": used, "resets_at": (now + left).isoformat()}
            for minutes, used, left in windows
        ],
    }
    (world.home / "usage.json").write_text(json.dumps(sample))
    meter = f'[vendors.metered]\ncommand = "true"\nusage_command = "cat {world.home}/usage.json"\nreserve_percent = 0'
    world.configure(meter, seats={"m": 'vendor = "metered"'})
    session = world.session()
    refresher = Refresher(session.settings)
    refresher.refresh()
    page = words(TestClient(pages.application(session, refresher)).get("/").text)
    assert "5h window, resets in 3h 60% left" in page
    assert "resets in 6d 40% left Ahead of pace: an even spend leaves 93%. New rows of priority 2 to 4 wait 2d." in page
    assert "resets in 15d 90% left Within pace: an even spend leaves 52%." in page


@pytest.mark.slow
def test_a_row_shows_what_it_used_and_the_board_the_scorecard(world, visit):
    world.repo()
    row, agent = world.add(repo="api"), Agent(world, "a", model="opus")
    assert "No change was merged" in visit().get("/").text
    assert "Usage" not in visit().get(f"/rows/{row}").text
    head = commit(world.ok("take", row, seat="a")["lease"]["worktree"])
    world.ok("release", "--to", "in_review", "--open-pr", seat="a")
    agent.answer(), agent.stop()
    world.ok("review", row, "--commit", head, "--verdict", "approve")
    assert world.workboard("merge", row, seat="operator").code == 0

    used = "{input_tokens:,} in, {cached_tokens:,} cached, {output_tokens:,} out"
    assert used.format(**world.ok("show", row)["row"]["usage"]) in visit().get(f"/rows/{row}").text
    page = words(visit().get("/").text)
    assert "opus Merged 1 Approved at first review 1 of 1" in page
    assert "Tokens per merged change 1,230 Sent back 0" in page
