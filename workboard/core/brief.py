"""The brief check: a few plain rules that refuse what no reader could act on. The handbook lists them.

They match wording and understand nothing. Each repeat in their patterns is bounded, so the time is linear in the text.
"""

import re
from typing import NamedTuple

from workboard.core.rows import Kind
from workboard.core.titles import stem, word_set

NO_TEST = 'the brief doesn\'t say how to tell it is done: add a result to check, such as "Done when `make test` passes"'

_FEWEST_WORDS = 2
_WORDS_OF_DETAIL = 8
_EACH_END = 50_000  # the middle of a longer brief is a pasted log

# Words that fit any brief, and so say nothing about this one.
_FILLER = word_set("""
    a about again all also an and any are as at be because been but by can could do does for from get has have how i if
    in into is it its just like may me more much must my need no not now of on once or our out please really s should so
    some t than that the their them then there these they this those to too up us very was we were what when where which
    will with would you your
    acceptance asap bad better bug clean code correctly criteria description done everything fast faster feel fine fix
    good handle important improve issue look make maybe nice ok problem properly somehow something stuff sure task thing
    think urgent user want way well work
    cleaner flexible maintainable modern modular nicer overall readable reliable robust scalable simpler
""")
_FILLER_STEMS = frozenset(map(stem, _FILLER))
_ROUTINE = frozenset(map(stem, word_set("tests pass ci green build succeeds")))  # a test, but of no particular work
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W_]+")  # some scripts have no spaces

_BLOCK = re.compile(r"^[ \t>]{0,12}(```|~~~)[^`\n]*+$.*?(?:^[ \t>]{0,12}\1|\Z)", re.M | re.S)
_QUOTED = re.compile(r"""`[^`\n]{1,500}`|"[^"\n]{1,200}"|“[^”\n]{1,200}”|(?<!\w)'[^'\n]{1,200}'(?!\w)""")
_HEADING = re.compile(r"^#{1,6} .*", re.M)
_SECTION_NAME = re.compile(r"^#{1,6} \w+(?: \w+){0,2}:? *$", re.M)

_SAID = r"(?:discussed|talked\ about|spoke\ about|mentioned|agreed(?:\ on)?+|said|decided)"
_CONVERSATION = re.compile(
    rf"""\b(?:(?:as|like)\ (?:(?:we|i|you)\ |previously\ )?{_SAID}
    | (?:what|the(?:\ [\w-]{{1,20}}){{1,3}})\ (?:we|i|you|was)\ (?:just\ )?{_SAID}
    | (?:discussed|mentioned|agreed)\ (?:earlier|yesterday|in\ the\ (?:meeting|call|chat))
    | (?:per|from|see)\ (?:our(?:\ earlier|\ previous|\ last)?|yesterday's|the\ (?:slack|earlier|previous))
        \ (?:conversation|chat|call|discussion|thread)
    | (?:as|like)\ you\ (?:suggested|proposed) | (?:we|i|you)\ (?:found|saw|showed\ you)\ (?:earlier|yesterday)
    | from\ earlier(?=[.,;]|$) | the\ (?:chat|conversation)\ above | where\ we\ left\ off
    | (?:same\ as|like)\ last\ time | \A.{{0,200}}?\b(?:see|as|described|mentioned)\ above
    )\b(?!\ (?:below|by\ the)\b|\ (?:in|on|at)\ (?:`|\#\d|row\ \d|[\w-]{{1,60}}[-./:]\S))""",
    re.I | re.X,
)
_PLACEHOLDER = re.compile(
    r"""(?-i:\bTBD\b) | \blorem\ ipsum\b | (?<!\S)\?{3}(?!\w) | (?<![$\w])\{\{[\w\ ]{1,40}\}\}
    | (?:^[-*\ ]{0,8}(?:\[.\]\ )?|[:.]\ |\bwhen\ )(?-i:TODO|FIXME|XXX)
        (?:\.?\ *$|\.\ |:?\ (?:fill|describe|finish|(?:write|add)\ (?:\w+\ )?(?:brief|description|details))\b)
    | (?<!\w)[<\[](?:(?:describe|insert|fill|your|todo:)\ [^<>\[\]\n]{1,80}|[\w\ ]{1,60}\ here|placeholder|todo)
        [>\]](?![(\[])
    """,
    re.I | re.X | re.M,
)
_TEST = re.compile(
    r"""\b(?:(?:done|finished|completed?|fixed)\ (?:when|once|if|means) | acceptance(?:\ criteria|(?=:)|$)
    | definition\ of\ done | success\ criteria | test\ (?:plan|strategy) | expected | verif(?:y|ication)
    | (?:add|write|with)\ (?:an?\ )?(?:\w+\ )?(?=tests?\b)
    )\b | ^[-*+\ \t]{0,12}\[[\ x]\](?:\ \#\d+)? | (?=\b(?:tests?|pytest|ci)\ (?:\w+\ )?(?:pass|passes|green)\b)""",
    re.I | re.X | re.M,
)
# A number, an address, a flag, a name from code, or a list of two items.
_CONCRETE = re.compile(r"\d|://|\s--\w|\w\(\)|[a-z][A-Z]|\w_\w|^ {0,8}[-*+] +\w.*\n\s{0,8}[-*+] +\w", re.M)

_IDS = r"\#?[1-9]\d{0,11}\b(?![%]|[.:/-]\d)"
_MORE_IDS = rf"(?:(?:,\ |,?\ (?:and|or)\ ){_IDS}){{0,50}}"
_POINTER = r"\b(?:see|after|before|(?:depends|builds|waits)\ (?:on|for)|blocked\ by|blocks|follows|follow-up\ to):?\ "
_ROWS = re.compile(rf"({_POINTER})?\b(?:row\ {_IDS}|rows\ {_IDS}{_MORE_IDS})", re.I | re.X)
_HASHES = re.compile(rf"{_POINTER}(?=\#){_IDS}{_MORE_IDS}", re.I | re.X)
_OF_DATA = re.compile(
    r"\b(?:csv|tsv|xlsx?|excel|(?:spread)?sheet|table|column|cell|grid|matrix|header|file|data)s?\b", re.I
)

_TOKEN = re.compile(r"[^\s`\"'()\[\]<>,;|]++")
_PATH = re.compile(r"(?:\./)?((?:[\w.@+-]++/)*+[\w.+-]++)(?:[:#]L?\d[\dL:-]*+)?")
_EXTENSIONS = word_set("""
    bash c cc cfg cjs conf cpp cs css csv dart ex exs go gradle h hpp html ini java js json jsonl jsx kt lock lua md mjs
    mod nix php proto py pyi rb rs rst scala scss sh sql svelte swift tf toml ts tsx txt vue xml yaml yml zig
""")
_BARE_NAMES = word_set("Dockerfile Gemfile Justfile Makefile .gitattributes .gitignore")
_PRODUCTS = word_set("node.js next.js nuxt.js vue.js react.js express.js three.js d3.js chart.js")


class BriefCheck(NamedTuple):
    """Why a brief is refused, and what is only doubtful about it. Each says how to fix it."""

    problems: list[str]
    warnings: list[str]


def check(title: str, body: str, kind: Kind | str = Kind.FEATURE) -> BriefCheck:
    """Judge a brief's text. Whether the rows that it cites exist is for the caller to look up."""
    body = _visible(body)
    words = _particular(_SECTION_NAME.sub("", body))
    problems, warnings = [], []
    if kind == Kind.QUESTION:  # its title may be all of it
        if len(words | _particular(title)) < _FEWEST_WORDS:
            problems.append("the question doesn't say what it is about: give the facts and the choices")
    elif not _WORD.search(_HEADING.sub("", body)):
        problems.append("the brief is empty: say what to do and how to tell it is done")
    elif words and words <= _particular(title):
        problems.append("the brief only repeats the title: say what to do, and where")
    elif len(words - _ROUTINE) < _FEWEST_WORDS:
        problems.append("the brief doesn't say what to do: name what to change or find out, and where")
    elif not _states_a_test(body):
        if len(words) >= _WORDS_OF_DETAIL or _is_concrete(body):
            warnings.append(NO_TEST)
        else:
            problems.append(f"{NO_TEST}, or name a file, a command or the exact behaviour")

    for prose in map(_own_words, (body, title)):
        if found := _CONVERSATION.search(prose):
            problems.append(f'"{found[0]}" points at something the reader never saw: write down what was said')
        if found := _PLACEHOLDER.search(prose):
            shown = found[0].strip("-*:. ")
            problems.append(f'"{shown}" is an unfilled placeholder: fill it in, or put it in backticks if it is meant')
    return BriefCheck(problems, [] if problems else warnings)


def cited_rows(text: str, *, on_forge: bool = False) -> set[int]:
    """Find the ids of the rows that the text cites: "row 12" unless its sentence is about data, and "see #12".

    `on_forge` says that the row's repository has numbered issues and pull requests, which "#12" then means.
    """
    citations = []
    for sentence in re.split(r"\.\s|\n", _own_words(_visible(text))):
        about_data = _OF_DATA.search(sentence)
        citations += [found[0] for found in _ROWS.finditer(sentence) if found[1] or not about_data]
        citations += [] if on_forge else _HASHES.findall(sentence)
    return {int(number) for citation in citations for number in re.findall(r"\d+", citation)}


def named_files(text: str) -> list[str]:
    """List the relative paths of the files that the text names outside blocks of code, each once, in order."""
    prose = _BLOCK.sub("", _visible(text))
    paths = (_PATH.fullmatch(token.lstrip("*").rstrip(".:!?*")) for token in _TOKEN.findall(prose))
    return list(dict.fromkeys(path[1] for path in paths if path and _is_file(path[1])))


def _is_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    base, _, extension = name.rpartition(".")
    if path.startswith(("../", "www.")) or path.casefold() in _PRODUCTS:
        return False
    return name in _BARE_NAMES or (bool(base) and extension in _EXTENSIONS)


def _states_a_test(body: str) -> bool:
    """Whether a phrase such as "done when" is followed, before the next section, by more than "it works"."""
    following = (body[found.end() : found.end() + 200].split("\n## ")[0] for found in _TEST.finditer(body))
    return any(map(_particular, following))


def _is_concrete(body: str) -> bool:
    return bool(_CONCRETE.search(body) or _QUOTED.search(body) or _BLOCK.search(body) or named_files(body))


def _particular(text: str) -> set[str]:
    """The distinct stems of the words that are not filler."""
    return set(map(stem, set(_WORD.findall(text.casefold())) - _FILLER)) - _FILLER_STEMS


def _visible(text: str) -> str:
    """The text as a reader sees it: without HTML comments, in which templates keep their instructions."""
    if len(text) > 2 * _EACH_END:
        text = f"{text[:_EACH_END]}\n{text[-_EACH_END:]}"
    first, *rest = text.replace("\r\n", "\n").replace("’", "'").replace("\u00a0", " ").split("<!--")
    return (first + "".join(part.split("-->", 1)[-1] for part in rest)).strip()


def _own_words(text: str) -> str:
    """The text without the code and the quotations that it shows."""
    return _QUOTED.sub("`…`", _BLOCK.sub("`…`", text))
