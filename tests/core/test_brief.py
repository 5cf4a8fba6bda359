import json
import random
import re
from pathlib import Path

import pytest

from tests.support.backlogs import real_backlogs
from workboard.core.brief import NO_TEST, check, cited_rows, named_files

TITLE = "Retry failed uploads"
WHAT = "Make the uploader in src/upload.py retry three times on a timeout."
DONE = "Done when `pytest tests/test_upload.py` passes."


LABELLED = json.loads((Path(__file__).parents[1] / "data/backlogs/briefs.json").read_text())


def problems(title, body, kind="feature"):
    return check(title, body, kind).problems


def found(body, kind="feature", title=TITLE):
    return " | ".join(problems(title, body, kind))


@pytest.mark.parametrize("brief", LABELLED, ids=lambda brief: brief["title"])
def test_briefs_are_judged_as_a_model_labelled_them(brief):
    assert bool(problems(brief["title"], brief["body"]) or cited_rows(brief["body"])) is not brief["usable"]


@pytest.mark.parametrize(
    "ending",
    [
        "Done when the tests pass.",
        "Done\u00a0when\u00a0three\u00a0attempts are logged.",
        "Verify by running `make e2e`.",
        "\n- [ ] three attempts are logged",
        "\n\n## Acceptance criteria\n\n### Client\n\n- three attempts are logged",
        "\n\n## Test strategy\n\nDrop the connection twice.",
        "\n\n**Done when:**\n\n```\nmake check\n```",
        "Add a regression test that drops the first two connections.",
        "Keep going until CI is green.",
        "Expected: the third attempt succeeds.",
    ],
)
def test_brief_that_states_a_test_passes_without_a_warning(ending):
    assert check(TITLE, f"{WHAT} {ending}") == ([], [])


@pytest.mark.parametrize(
    "body",
    [
        WHAT,
        f"{WHAT} Done when it works.",
        f"{WHAT}\n\n## Acceptance criteria\n\n## Notes\n\nThe proxy is slow.",
        f"{WHAT}\n\n## Acceptance criteria\n<!-- list what must be true -->\n- [ ]",
        "Call sendAgain on a timeout.",
        "On a timeout:\n- wait a second\n- send again",
        "Add a button to the settings page that clears the session and returns to the login form.",
    ],
)
def test_concrete_brief_without_a_test_passes_with_a_warning(body):
    assert check(TITLE, body) == ([], [NO_TEST])


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("", "empty"),
        (" \n<!-- describe the change -->\n", "empty"),
        (TITLE, "repeats the title"),
        (f"# {TITLE}\n\n{TITLE}. {TITLE}. Done when failed uploads are retried.", "repeats the title"),
        ("Fix it. Done when the tests pass.", "what to do"),
        ("## Description\n\n## Acceptance criteria\n", "empty"),
        ("Please do the thing properly, it is really important. " * 40 + "Done when CI is green.", "what to do"),
        ("The network layer is a mess. It should be robust.", "how to tell it is done"),
        ("Rework the API layer so that it is more robust, scalable, flexible and maintainable overall.", "how to tell"),
    ],
)
def test_brief_that_says_nothing_is_refused(body, says):
    assert says in found(body)


@pytest.mark.parametrize(
    "phrase",
    [
        "As discussed, keep the old flag.",
        "Use the approach we talked about.",
        "Per our conversation, skip Windows.",
        "Handle the error I mentioned.",
        "Use the limits agreed in the meeting.",
        "Same as last time.",
        "Set the limit to what was agreed.",
        "See the Slack thread.",
        "See our earlier conversation.",
        "See above for the details.",
        "Take the approach from the chat above.",
        "Take option B, like you suggested.",
        "Take option 2 from earlier.",
        "Fix the bug you found earlier.",
        "Continue where we left off.",
    ],
)
def test_leaning_on_an_unseen_conversation_is_refused(phrase):
    assert "never saw" in found(f"{WHAT} {phrase} {DONE}")


@pytest.mark.parametrize(
    "phrase",
    [
        "As discussed in docs/retries.md, back off.",
        'Reject a message that says "as discussed".',
        "It fails like this:\n\n```\nTimeoutError\n```\n\nSee above for the type to catch.",
        "Log the timeout above, too.",
        "Record each try in our message store.",
        "Show the failure in our chat.",
        "Keep the window as agreed by the handshake.",
        "Put the banner above the form.",
        "Read the files from earlier releases too.",
    ],
)
def test_pointing_at_what_the_reader_can_see_passes(phrase):
    assert found(f"{WHAT} {phrase} {DONE}") == ""


@pytest.mark.parametrize(
    "mark",
    [
        "Limit: TBD.",
        "\nTODO\n",
        "TODO: fill in the steps.",
        "<describe the change>",
        "[insert link here]",
        "Send it to {{service}}.",
        "Wait ??? seconds.",
        "Repo: {{repo}}.",
        "\nTODO: finish this brief\n",
        "TODO: write the brief.",
        "[TODO: name the limit]",
        "Lorem ipsum dolor sit amet.",
    ],
)
def test_unfilled_placeholder_is_refused(mark):
    assert "placeholder" in found(f"{WHAT} {mark} {DONE}")


def test_placeholder_in_the_title_is_refused():
    assert "placeholder" in found(f"{WHAT} {DONE}", title="Fix <your feature>")


@pytest.mark.parametrize(
    "text",
    [
        "Return Result<Upload, Error>.",
        "Show it in a <details> block, in the <UploadList>.",
        "Usage: upload retry <id>.",
        "Run work-task show <id> first.",
        "Remove the TODO comments there.",
        "Render `{{name}}` and `TBD` as they are.",
        "\n```\n# TODO\n<your code here>\n```\n",
        "The [guide is here](https://example.com/guide).",
    ],
)
def test_code_markup_and_usage_are_not_placeholders(text):
    assert found(f"{WHAT} {text} {DONE}") == ""


@pytest.mark.parametrize(
    "body",
    [
        "Der Upload soll bei einem Timeout dreimal wiederholt werden. Fertig, wenn alle Tests grün sind.",
        "Загрузчик повторяет запрос три раза при тайм-ауте. После четвёртой ошибки возвращается код 504.",
        "上传超时的时候重试三次。第四次失败以后返回错误，并且所有测试都通过。",
    ],
)
def test_full_brief_in_another_language_passes(body):
    assert found(body) == ""


def test_scrap_in_another_language_is_refused():
    assert found("Почини это.")


def test_above_is_unseen_only_at_the_start():
    assert "never saw" in found(f"See above for the details. {WHAT} {DONE}")


def test_question_need_only_be_a_question_that_stands_alone():
    assert found("", "question", "Should uploads go to S3 or to GCS?") == ""
    assert found("", "question", "S3 or GCS for the uploads") == ""
    assert "what it is about" in found("", "question", "What do you think?")
    assert "never saw" in found("", "question", "Shall I use the bucket we talked about?")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("Builds on row 12.", {12}),
        ("Rows 3, 4 and 9 come first; so does row #7.", {3, 4, 7, 9}),
        ("Depends on #12 and #13. See #14.", {12, 13, 14}),
        ("See row 15 for the file to change.", {15}),
        ("See PR #12, issue #5 and owner/repo#13.", set()),
        ("Use the colour #333, on #123456 or #1a2b3c.", set()),
        ("- [ ] #1 It builds\n- [ ] #2 It runs", set()),
        ("Row 12 of the CSV is skipped. The table breaks at row 40.", set()),
        ("The crash reported in #482.", set()),
        ("Our #1 complaint, in step #2.", set()),
        ('It prints `row 5` and "row 6 failed".\n```\nsee #7\n```', set()),
    ],
)
def test_only_references_to_the_board_are_cited_rows(text, ids):
    assert cited_rows(text) == ids


def test_named_files_are_relative_paths_each_once():
    text = "Edit `src/a.py:12`, ./README.md and src/a.py. Not and/or, e.g. Node.js, /etc/x.conf or https://x.org/b.py."
    assert named_files(text) == ["src/a.py", "README.md"]


def test_any_jumble_of_markup_is_judged_and_cites_only_numbers_that_it_holds():
    chance = random.Random(1)
    marks = [
        "```",
        "`",
        "<!--",
        "-->",
        "\n",
        "\n\n    ",
        "\r",
        "## ",
        "- [ ] ",
        "<",
        ">",
        "{{",
        '"',
        "#",
        "7",
        "٣",
        "²",
    ]
    pieces = [*marks, " ", "see ", "row ", "the above ", "Done when ", "TODO", "Acceptance:", "a/b.py", "\x1b", "完"]
    for _ in range(500):
        text = "".join(chance.choices(pieces, k=chance.randrange(30)))
        assert all(problems(text[:20], text, chance.choice(["feature", "research", "question"])))
        assert "7" in text or not cited_rows(text)
        assert all(name.endswith(".py") for name in named_files(text))


@pytest.mark.slow
def test_nine_in_ten_real_tasks_with_a_description_and_criteria_pass():
    verdicts = []
    for path in (real_backlogs() / "backlog-md").rglob("*.md"):
        _, _, body = path.read_text().partition("\n---\n")
        parts = re.split(r"^## (.*)\n", re.sub(r"<!--.*?-->", "", body), flags=re.M)
        sections = {heading.strip(): text.strip() for heading, text in zip(parts[1::2], parts[2::2], strict=True)}
        if (what := sections.get("Description")) and (criteria := sections.get("Acceptance Criteria")):
            title = path.stem.partition(" - ")[2]
            verdicts.append(
                not any(problems(title, text) or cited_rows(text) for text in (body, f"{what}\n{criteria}"))
            )
    assert sum(verdicts) >= 0.9 * len(verdicts) > 0


@pytest.mark.slow
@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "unit", [" ", "\n", "a", "`", "<", "<!--", '"', "#", "a/", "row 1 ", "the ", "```\n", "- [ ] ", "1"]
)
def test_a_megabyte_of_one_token_is_judged_without_backtracking(unit):
    text = "x " + unit * (1_000_000 // len(unit)) + " x"
    assert any(check(TITLE, text))
    assert cited_rows(text) <= {1}
    assert named_files(text) == []
