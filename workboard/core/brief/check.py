"""Put the rules together, and word what each finds."""

import re
import textwrap

from workboard.core.brief.outcome import says_when_done
from workboard.core.brief.placeholders import placeholder
from workboard.core.brief.prose import visible
from workboard.core.brief.unseen import unseen_reference
from workboard.core.brief.vocabulary import is_foreign, telling
from workboard.core.rows import Kind

_WORDS_IN_BODY = 2
_WORDS_IN_ALL = 3
_WORDS_IN_QUESTION = 2

# True of any change to code: enough to tell when it is done, but not what it is.
_ROUTINE = telling("tests pass suite ci green build succeeds code change merged pr verify check run")
_ASKS = re.compile(
    r"""[?？؟] | \b(?:which|whether|should|shall|decide|choose|pick|confirm|approve|advise|clarify
        |tell\ me|let\ me\ know|need)\b | ^(?:who|what|when|where|why|how|is|are|do|does|can|may|ok(?:ay)?\ to)\b
    | \A[^\n]{1,200}\ (?:or|vs)\b""",
    re.I | re.X | re.M,
)


def problems(title: str, body: str, kind: Kind | str = Kind.FEATURE) -> list[str]:
    """What keeps a reader from acting on the brief, each with how to mend it. Empty if the brief is usable."""
    kind = Kind(kind)
    body = textwrap.dedent(visible(body)).strip()
    if kind is Kind.QUESTION:
        body = f"{title}\n{body}"
        found = _question_problems(body)
    elif not body:
        return ["the brief is empty: say what to do and how to tell it is done"]
    else:
        found = _task_problems(title, body, kind)
    if phrase := unseen_reference(body) or unseen_reference(title):
        found.append(f'"{phrase}" points at something the reader never saw: write down what was said')
    if mark := placeholder(body) or placeholder(title):
        found.append(f'"{mark}" is an unfilled placeholder: fill it in, or put it in backticks if it is meant')
    return found


def _task_problems(title: str, body: str, kind: Kind) -> list[str]:
    in_title, in_body = telling(title), telling(body)
    found = []
    if in_body and in_body <= in_title:
        found.append("the brief only repeats the title: say what to do, and where")
    elif len(in_body - _ROUTINE) < _WORDS_IN_BODY or len((in_title | in_body) - _ROUTINE) < _WORDS_IN_ALL:
        found.append("the brief doesn't say what to do: name what to change or find out, and where")
    if not says_when_done(body, title, kind):
        found.append(
            "the brief doesn't say how to tell it is done: add a result that can be checked, "
            'such as "Done when `make test` passes", or a checklist'
        )
    return found


def _question_problems(text: str) -> list[str]:
    if len(telling(text)) < _WORDS_IN_QUESTION:
        return ["the question doesn't say what it is about: give the facts and the choices"]
    if not (_ASKS.search(text) or is_foreign(text)):
        return ["the question asks nothing: say what you need answered or decided"]
    return []
