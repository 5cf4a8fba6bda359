import pytest

from workboard.core.forge import inert_markup


@pytest.mark.parametrize(
    "marked",
    [
        "Fixes #|1 and acme/api#|22, closes gh-|3 and !|4",
        "Resolves https://github.com/acme/api|/issues/5",
        "cc @|everyone (@|acme/team)",
        "[|skip ci] [|CI skip] [|no ci] [|skip actions]",
        "Mail a@example.invalid about C# and [lists] at 10 @ once!",
    ],
)
def test_only_what_a_forge_would_act_on_is_broken_up(marked):
    once = inert_markup(marked.replace("|", ""))
    assert once == marked.replace("|", "\N{ZERO WIDTH SPACE}")
