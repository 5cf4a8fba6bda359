"""Every action, as a person does it. Screenshots are left in the test's temporary folder."""

import itertools
import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.asking import AskingAgent
from tests.support.hostile import MARKUP
from tests.support.transcripts import Agent
from tests.support.world import BRIEF, wait_for

pytestmark = pytest.mark.slow


class Person:
    """Finds each control by its words, and works it by pointer, or with no more than Tab, letters and Enter."""

    def __init__(self, page, url, keyboard, shots):
        self.page, self.url, self.keyboard, self.shots = page, url, keyboard, shots
        self.within = page

    def open(self, path="", need=None):
        self.page.goto(self.url + path)
        self.within = self.page.locator(".need", has_text=need) if need else self.page

    def _reach(self, control):
        expect(control).to_be_visible()
        element = control.element_handle()  # finding it again after each Tab would be most of this test's time
        for _ in range(500):
            may_have_focus = element.evaluate("element => element === document.activeElement || !element.isConnected")
            if may_have_focus:  # the live refresh replaces elements
                element = control.element_handle()
                if control.evaluate("control => control === document.activeElement"):
                    return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {control}")

    def write(self, label, words):
        field = self.within.get_by_label(label)
        self._reach(field) if self.keyboard else field.click()
        self.page.keyboard.insert_text(words)

    def choose(self, label, option):
        field = self.within.get_by_label(label, exact=True)
        if self.keyboard:
            self._reach(field)
            self.page.keyboard.type(option)
        else:
            field.select_option(label=option)

    def press(self, name, says=None, role="button"):
        control = self.within.get_by_role(role, name=name)
        with self.page.expect_navigation():
            if self.keyboard:
                self._reach(control)
                self.page.keyboard.press("Enter")
            else:
                control.click()
        self.within = self.page
        if says:
            expect(self.page.get_by_role("alert")).to_contain_text(says)

    def follow(self, name):
        self.press(name, role="link")

    def look(self, name):
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
        assert self.page.evaluate("window.hacked") is None
        assert self.page.locator("main :is(script, img, style, meta, [onload], [onfocus])").count() == 0
        if not self.keyboard:
            self.page.screenshot(path=self.shots / f"{self.page.viewport_size['width']}-{name}.png")


def answer_a_question(person, world):
    question = world.add("Which currency do refunds use?", kind="question", priority=0)
    person.open(need="Which currency do refunds use?")
    person.write("Your answer", "Euros")
    person.look("needs")
    world.ok("edit", question, "--title", "Which currency do fees use?")
    news = world.add("A later question", kind="question", priority=0)
    expect(person.page.locator(".need", has_text="A later question")).to_have_count(1)  # by the live refresh
    person.press("Answer", "has changed since it was shown")
    expect(person.page.get_by_label("What you wrote")).to_have_value("Euros")
    person.look("refused")
    world.ok("answer", news, "No")
    person.open(f"rows/{question}")
    person.press("Answer", "answered question")
    assert world.row(question)["evidence"] == "Euros"


def review_and_merge(person, world, project):
    row = project.submit({f"{os.urandom(4).hex()}.py": "\n".join([*MARKUP, "x = " + "1 + " * 99, ""])})
    person.open(f"rows/{row}")
    person.look("row")
    person.follow("Read the diff")
    expect(person.page.locator("#diff .gi").first).to_have_text(f"+{MARKUP[0]}")
    person.look("diff")
    head = project.push_more(row)
    person.write("Comment", "Add a test")
    person.press("Ask for changes", f"is {head}")
    person.follow("Go back")
    person.press("Ask for changes", "asked for changes")
    assert (project.state(row), "Add a test" in project.notes(row)) == ("ready", True)

    row = project.submit()
    person.open(f"rows/{row}")
    person.press("Approve", "approved")
    person.press("Merge", "merged")
    assert f"work-{row}.txt" in project.site.files()


def add_and_move_a_row(person, world):
    title = f"Parse {os.urandom(8).hex()}"
    person.open()
    person.follow("Add a row")
    person.write("Title", title)
    person.write("Brief", BRIEF)
    person.choose("Kind", "fix")
    person.look("add")
    person.press("Add row", "added row")
    row = int(re.search(r"\d+", person.page.get_by_role("alert").inner_text())[0])
    world.ok("move", row, "blocked", "--reason", "No key")
    person.open(f"rows/{row}")
    person.press("Unblock", "is ready")
    person.choose("Priority", "P0")
    person.press("Set priority", "has priority 0")
    person.write("Reason to cancel", "Not needed")
    person.press("Cancel row", "is cancelled")
    assert [world.row(row)[key] for key in ("title", "kind", "priority", "state")] == [title, "fix", 0, "cancelled"]


def pause_and_resume(person, world):
    person.open()
    for button, paused in (("Pause autopilot", True), ("Resume autopilot", False)):
        person.press(button, "the autopilot is")
        assert world.workboard("autopilot", "status", "--json").json["paused"] is paused


def watch_tell_and_restart_a_seat(person, world, floor):
    floor.await_state("a", "idle")
    person.open("#seats")
    person.follow("Screen of a:")
    floor.tmux.type("a", MARKUP[1])
    expect(person.page.locator("#screen")).to_contain_text(MARKUP[1])  # by the live refresh
    person.look("seat")
    person.write("Message for a", "Use port 80")
    person.press("Tell a", "told a")
    assert [each["text"] for each in world.ok("inbox", seat="a")["messages"]] == ["Use port 80"]
    floor.tmux.type("a", "", *["BSpace"] * len(MARKUP[1]))
    floor.await_state("a", "idle")
    before = floor.terminal("a").launch.pid
    person.press("Restart a", "restarted a")
    wait_for(lambda: floor.terminal("a").launch.pid != before)


def allow_and_deny(person, floor, agent):
    first = agent.ask("make clean")
    person.open("act/seats/b")
    person.page.get_by_role("button", name="Allow").focus()
    agent.time_out(first)
    assert agent.decision(first) is None
    second = agent.ask("make deploy")
    person.press("Allow", "has gone")
    floor.run(0, "top")  # which takes the readings sooner than the server would
    person.open(need="make deploy")
    expect(person.within).to_be_visible()
    person.look("request")
    person.press("Deny", "denied b")
    assert agent.decision(second) == "deny"
    third = agent.ask("make test")
    person.open("act/seats/b")
    person.press("Allow", "allowed b")
    assert agent.decision(third) == "allow"


def logged_row(world):
    agent, row = Agent(world, "c"), world.add(kind="research")
    agent.prompt("Take it.")
    world.ok("take", row, seat="c")
    agent.run("cat notes.html", "\n".join(MARKUP)), agent.answer("The notes are only markup.")
    world.ok("release", "--to", "done", "--evidence", "Read.", seat="c")
    return row


def read_a_log(person, row):
    person.open(f"rows/{row}")
    person.follow("Read the log")
    expect(person.page.locator("[data-kind=output]")).to_contain_text(MARKUP[1])
    person.look("log")


def test_every_action_works_on_a_desk_and_a_phone_by_pointer_and_by_keyboard(
    world, plain_project, floor, serve, browser, tmp_path
):
    if backlogs := os.environ.get("WORKBOARD_TEST_BACKLOGS"):
        for backlog in (*Path(backlogs).glob("*/*.json*"), Path(backlogs) / "backlog-md"):
            assert world.workboard("import", backlog).code == 0
    asking = AskingAgent(tmp_path, "codex", "b", world.home)
    world.configure(asking.vendor, seats={"b": 'vendor = "asking"'})
    floor.run(0, "seat", "launch", "a", "b")
    asking.show("busy")
    logged = logged_row(world)
    _, url = serve()
    for width, keyboard in itertools.product((1280, 390), (False, True)):
        with browser.new_context(viewport={"width": width, "height": 844}) as context:
            context.set_default_timeout(60_000)
            person, trouble = Person(context.new_page(), url, keyboard, tmp_path), []
            person.page.on("pageerror", trouble.append)
            person.page.goto(world.workboard("web", "--pair", "--json").json["link"])
            answer_a_question(person, world)
            allow_and_deny(person, floor, asking)
            review_and_merge(person, world, plain_project)
            add_and_move_a_row(person, world)
            pause_and_resume(person, world)
            watch_tell_and_restart_a_seat(person, world, floor)
            read_a_log(person, logged)
            person.follow("Paired")
            person.press("Unpair")
            expect(person.page.locator("form[method=post]")).to_have_count(0)
            assert trouble == []
