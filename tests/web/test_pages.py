import re

import psycopg
import pytest

from tests.support.hostile import ESCAPES, MARKUP
from tests.support.screens import finish_row, put_in_review
from workboard.board import dashboards
from workboard.web import pages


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
    drawn = pages.lay_out(around.rows, around.edges)
    x = {node.row.id: node.x for node in drawn.nodes}
    assert x[first] < x[left] == x[right] < x[last]
    assert len({(node.x, node.y) for node in drawn.nodes}) == len(drawn.nodes) == 4
    assert len(drawn.arrows) == 4
