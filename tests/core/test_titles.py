import random

import pytest

from workboard.core.titles import near_duplicate, search_words, title_key

SAME = [
    ("Fix the login redirect loop", "fix login redirect loop!"),
    ("Fix the login redirect loop", "Login redirect loop: fix"),
    ("Add retries to the uploader", "Adding a retry to uploader"),
    ("Remove the stale docs", "Removing stale doc"),
    ("Don't log passwords", "Do not log passwords"),
    ("Cache parsed templates", "Caching parsed template"),
    ("Fix login redirect loop", "Fix login redirct loop"),
    ("Fix login redirect loop", "Fix lgoin redirect loop"),
    ("Use a separate queue", "Use a seperate queue"),
    ("Fix crash on empty input", "Fix crash with empty input"),
    ("Add rate limiting to the public search API", "Add basic rate limiting to the public search API"),
    ("Fix login timeout", "Fix login timeout bug"),
    ("Fix crash on empty file", "Crash on empty file"),
    ("Support OAuth login", "Add support for OAuth login"),
    ("Fix log-in page", "Fix login page"),
    ("Исправить вход в систему", "исправить ВХОД в систему."),
    ("修复登录页面", "修复登录页面。"),
    ("Ｆｉｘ login", "Fix lo\u200bgin"),
]
DIFFERENT = [
    ("Task A", "Task B"),
    ("Task A", "Task"),
    ("Migrate shard 1", "Migrate shard 2"),
    ("Upgrade to 1.2", "Upgrade to 12"),
    ("Upgrade from 2 to 3", "Upgrade from 3 to 2"),
    ("Turn the build cache on", "Turn the build cache off"),
    ("Convert CSV to JSON", "Convert JSON to CSV"),
    ("Replace requests with httpx", "Replace httpx with requests"),
    ("Run lint before tests", "Run tests before lint"),
    ("Fix the import command", "Fix the export command"),
    ("Fix the login bug", "Fix the logic bug"),
    ("Add a C++ client", "Add a C# client"),
    ("Retry failed uploads in the nightly sync job", "Do not retry failed uploads in the nightly sync job"),
    ("Add rate limiting to the public search API", "Review: add rate limiting to the public search API"),
    ("Fix login", "Fix login tests"),
    ("Add the dark mode toggle", "Fix the dark mode toggle"),
    ("修复登录页面", "修复注册页面"),
    ("???", "!!!"),
    ("🚀", "🐛"),
]


@pytest.mark.parametrize(("a", "b"), SAME)
def test_titles_that_differ_only_in_form_are_duplicates(a, b):
    assert near_duplicate(a, b)
    assert near_duplicate(b, a)


@pytest.mark.parametrize(("a", "b"), DIFFERENT)
def test_titles_that_name_different_work_are_not(a, b):
    assert not near_duplicate(a, b)
    assert not near_duplicate(b, a)
    assert title_key(a) != title_key(b)


def test_any_two_titles_get_the_same_answer_either_way_round():
    chance = random.Random(1)
    pieces = [*" ".join(a for a, _ in SAME + DIFFERENT).split(), "->", "'", "\x1b", "\u0301", "½", "İ", ""]
    for _ in range(2000):
        words = chance.choices(pieces, k=chance.randrange(7))
        a, b = " ".join(words), " ".join([*chance.sample(words, len(words))[1:], *chance.choices(pieces, k=2)])
        assert near_duplicate(a, a)
        assert near_duplicate(a, b) == near_duplicate(b, a), (a, b)


def test_search_words_are_as_written_and_longest_first():
    assert search_words("Fix the Redirects in login") == ["Redirects", "login", "Fix"]
