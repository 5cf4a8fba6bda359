import io
import json
import re
from html import unescape

import pytest
from playwright.sync_api import expect

from tests.support.backlogs import real_backlogs
from tests.support.hostile import MARKUP
from tests.support.screens import finish_row, log_refusal, put_in_review
from tests.support.world import finish, run_in_process, wait_for
from workboard.board.server.private import PrivateServer
from workboard.core.errors import UnavailableError
from workboard.workflows.machines import calls
from workboard.workflows.waits.terminals import READ_SEAT

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 740}
LAPTOP = {"width": 1280, "height": 800}


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def fits(page):
    """Whether nothing has to be scrolled sideways: neither the page nor its columns."""
    return page.evaluate("[...document.querySelectorAll('html, #columns')].every(e => e.scrollWidth <= e.clientWidth)")


def test_hostile_text_stays_text_even_with_the_content_policy_off(world, serve, browser):
    rows = []
    for text in MARKUP:
        world.add(text, body=text, kind="question")
        rows.append(world.add(text, body=text, labels=(text,), after=tuple(rows[-1:])))
        world.ok("note", rows[-1], text)
    world.ok("take", world.add(MARKUP[1]), seat="a")
    _, url = serve()
    with browser.new_context(bypass_csp=True) as context:
        page = context.new_page()

        def is_unharmed():
            smuggled = "main :is(script, img, style, meta, [onload], [onfocus])"
            return page.evaluate("window.hacked") is None and page.locator(smuggled).count() == 0

        page.goto(url)
        expect(page.locator(".need[data-tone=question] .title")).to_have_text(MARKUP)
        world.ok("move", world.add(MARKUP[2]), "blocked", "--reason", MARKUP[1])
        expect(page.locator("#column-blocked .why")).to_contain_text(MARKUP[1])  # by way of the live update
        assert is_unharmed()
        for row, text in zip(rows, MARKUP, strict=True):
            page.goto(f"{url}rows/{row}")
            for place in ("h1", ".facts .tag", "#graph [aria-current] .title"):
                expect(page.locator(place)).to_have_text(text)
            for place in ("#brief", ".notes .prose"):
                expect(page.locator(place)).to_have_text(unescape(text))  # Markdown reads entities
            assert is_unharmed()
            page.locator(".facts .tag").click()
            expect(page.get_by_label("Label")).to_have_value(text)
            expect(page.locator(".card .title")).to_have_text([text])
            assert is_unharmed()


def test_the_page_follows_the_board_keeps_the_readers_place_and_says_when_it_is_out_of_date(world, serve, page):
    rows = [world.add() for _ in range(20)]
    server, url = serve()
    page.goto(url)
    page.get_by_label("Search").fill("half a sente")
    page.locator("#cards-ready").evaluate("list => list.scrollTop = 200")
    world.pass_time(86400)  # the browser's clock is not the board's
    world.ok("take", rows[-1], "--for", "90m", seat="a")
    world.add("Which currency?", kind="question")

    expect(page).to_have_title("(1) workboard")
    clock = page.locator("#column-held .countdown")
    expect(clock).to_contain_text("1:2")
    expect(clock).not_to_have_text(clock.inner_text())
    expect(page.get_by_label("Search")).to_have_value("half a sente")
    assert page.locator("#cards-ready").evaluate("list => list.scrollTop") == 200

    server.terminate()
    finish(server)
    expect(page.get_by_role("status")).to_contain_text("Out of date")


def test_search_leads_to_a_rows_history_and_graph_with_no_error_and_nothing_from_elsewhere(world, serve, page):
    done = finish_row(world, "Measure the uploads")
    world.add("Retry what fails", after=(done,)), log_refusal(world, "budget")
    _, url = serve()
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(url) or trouble.append(request.url))
    page.goto(url)
    expect(page.locator(".bars .value")).to_have_text(["1"])
    expect(page.locator(".gates dt")).to_have_text(["budget"])
    page.get_by_label("Search").fill("upload")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(1)
    page.locator(".card").click()
    expect(page.locator("#history")).to_contain_text("a moved it from ready to done")
    page.locator("#graph").get_by_text("Retry what fails").click()
    expect(page.locator("h1")).to_have_text("Retry what fails")
    assert trouble == []


def test_it_fits_a_phone_and_follows_the_colour_scheme(world, serve, page):
    row = world.add("W" * 500, body="W" * 5000, labels=("W" * 200,), kind="question", after=(world.add(),))
    world.ok("take", world.add("M" * 500), seat="a")
    _, url = serve()
    page.set_viewport_size(PHONE)
    for address in (url, f"{url}?q=work", f"{url}?state=ready", f"{url}rows/{row}"):
        page.goto(address)
        assert fits(page), address
    reds = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        reds.append(int(page.evaluate(r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]")))
    assert reds[0] > 200 > 50 > reds[1]


def test_a_browser_that_has_given_the_token_stays_live(world, serve, browser):
    token = "a-made-up-token-for-tests"
    _, url = serve(WORKBOARD_WEB_TOKEN=token)
    with browser.new_context(http_credentials={"username": "me", "password": token}) as context:
        page = context.new_page()
        page.goto(url)
        world.add("Added later")
        expect(page.locator(".card .title")).to_have_text(["Added later"])


def test_real_backlogs_are_all_counted_and_their_most_tangled_rows_fit_a_phone(world, serve, page):
    for backlog in sorted((real_backlogs() / "beads").glob("*.jsonl")):
        assert world.workboard("import", backlog).code == 0
    _, url = serve()
    page.set_viewport_size(PHONE)
    page.goto(url)
    totals = [int(count.replace(",", "")) for count in page.locator(".column .count").all_inner_texts()]
    assert [{"count": sum(totals)}] == world.sql("select count(*) from workboard.board")
    assert fits(page)
    for row in world.sql("select id from workboard.board order by cardinality(after) desc limit 5"):
        page.goto(f"{url}rows/{row['id']}")
        expect(page.locator("#graph [aria-current]")).to_be_visible()
        assert fits(page)


def test_selected_text_pauses_only_its_own_card_and_the_page_says_so(world, serve, page):
    row = world.add("Copy me")
    page.goto(serve()[1])
    page.locator(".card .title").select_text()
    world.ok("edit", row, "--title", "Renamed"), world.add("Added later", priority=0)
    expect(page.locator("#column-ready .title")).to_have_text(["Added later", "Copy me"])
    expect(page.get_by_role("status")).to_have_text("Paused where text is selected")
    assert page.evaluate("getSelection().toString()") == "Copy me"
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("#column-ready .title")).to_have_text(["Added later", "Renamed"])
    expect(page.get_by_role("status")).to_have_text("Live")


def test_every_column_fits_a_laptop_and_a_phone_shows_the_hits_of_a_search_with_their_count(world, serve, page):
    hits = [finish_row(world, f"Measure upload {number}") for number in range(2)]
    world.add(ready=False), put_in_review(world, world.add()), world.ok("take", world.add(), seat="a")
    for state in ("blocked", "cancelled"):
        world.ok("move", world.add(), state, "--reason", "No key")
    for _ in range(9):
        world.add(kind="question")
    _, url = serve()
    page.set_viewport_size(LAPTOP)
    page.goto(url)
    boxes = [column.bounding_box() for column in page.locator(".column:not(.empty)").all()]
    assert len(boxes) == 7
    assert max(box["x"] + box["width"] for box in boxes) <= LAPTOP["width"]
    assert fits(page)

    page.set_viewport_size({"width": 390, "height": 844})
    assert fits(page)
    page.goto(f"{url}?q=upload")
    expect(page.get_by_text("2 rows match")).to_be_in_viewport()
    for row in hits:
        expect(page.locator(f"#card-{row}")).to_be_in_viewport(ratio=1)


def test_the_keyboard_skips_to_a_review_and_filters_only_on_enter_and_back_resets_the_form(world, serve, page):
    for _ in range(20):
        world.add()
    in_review = put_in_review(world, world.add(kind="fix"))
    _, url = serve()
    page.goto(url)
    for key in ("Tab", "Tab", "Enter", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(page.locator(f"#card-{in_review} a")).to_be_focused()
    world.ok("edit", in_review, "--title", "Renamed")
    expect(page.locator(".card:focus .title")).to_have_text("Renamed")

    page.goto(url)
    submitted = []
    page.on("request", lambda request: request.is_navigation_request() and submitted.append(request.url))
    kind = page.get_by_label("Kind")
    page.get_by_label("Search").fill("renamed")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        kind.press(key)
    expect(page.get_by_text("1 row matches")).to_be_visible()
    assert [address.partition("?")[2] for address in submitted] == ["q=renamed&repo=&kind=fix&label="]

    page.go_back(wait_until="commit")
    expect(page.locator("#total")).to_have_text("21 rows")
    expect(kind).to_have_value("")
    expect(page.get_by_label("Search")).to_have_value("")


def test_db_stop_holds_against_the_page_and_a_watcher_and_the_page_says_how_old_it_is(
    world, serve, page, monkeypatch, request
):
    monkeypatch.delenv("WORKBOARD_URL")
    server = PrivateServer(world.home)
    request.addfinalizer(server.remove)
    with server.lock():
        server.create(durable=False)
    assert run_in_process("workboard", ["init"]).code == 0
    world.ok("add", "Outlast a stop")
    page.goto(serve()[1])
    watcher = world.spawn("work-task", "watch", 1, "--interval", "100ms", seat="a")
    request.addfinalizer(lambda: (watcher.terminate(), watcher.communicate()))
    wait_for(lambda: world.ok("watch", "--list")["watchers"])

    assert run_in_process("workboard", ["db", "stop"]).code == 0
    status, session = page.get_by_role("status"), world.session()
    expect(status).to_contain_text(re.compile(r"Out of date: the board was stopped\. Last updated \d+[sm] ago"))
    assert "the board" in watcher.stderr.readline()
    expect(page.locator(".card .title")).to_have_text(["Outlast a stop"])
    asked = {"errand": READ_SEAT.name, "roster": session.roster.text, "board": "any", "polling": True}
    with pytest.raises(UnavailableError, match="was stopped"):  # as when the poller is on another machine
        calls.serve(session.settings, io.BytesIO(json.dumps({"request": asked, "orders": []}).encode()), [READ_SEAT])
    assert server.pid is None
    assert run_in_process("workboard", ["db", "start"]).code == 0
    expect(status).to_have_text("Live")
