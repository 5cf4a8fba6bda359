"""The rows and files that a brief names."""

import re

from workboard.core.brief.prose import LIST_MARK, own_words, visible, without_blocks
from workboard.core.titles import word_set

_NUMBER = r"[1-9]\d{0,11}(?![\w%]|[.,:/-]\d{1,3}\b(?!,))"
_ROWS = re.compile(
    rf"\b(?:row\ \#?{_NUMBER}|rows\ \#?{_NUMBER}(?:(?:,\ |,?\ (?:and|or|&)\ )\#?{_NUMBER}){{0,50}})", re.I | re.X
)
_TABULAR = re.compile(
    r"\b(?:csv|tsv|xlsx?|excel|(?:spread)?sheets?|tables?|columns?|cells?|grid|matrix|dataframe|header)\b", re.I
)
_POINTS_AT_WORK = re.compile(r"\b(?:see|after|depends on|blocked by|follows|waits? for|follow-up to|board)\W+$", re.I)

# A bare "#12" is as often a pull request, a colour or a rank, and those follow a noun: "PR #12", "step #2".
_HASHES = re.compile(
    rf"""(?:^|(?<=[.;]\ )|(?<!\w)\(|\b(?:see|also|after|before|on|by|blocks|follows|to|of|for|needs|requires|task|row
        |continues|once|in|from|with|what|that|when|until|like|as|per|finish|extends?|supersedes|replaces):?\ )
    (?P<ids>\#{_NUMBER}(?:(?:,\ |,?\ (?:and|or|&)\ )\#{_NUMBER}){{0,50}})""",
    re.I | re.X,
)
_NOT_A_ROW = re.compile(
    r"""\b(?:git(?:hub|ea|lab)|upstream|reported|prs?|pull\ requests?
        |colou?rs?|background|foreground|border|hex|css|gr[ae]y)\b
    | \#(?=\d{0,5}[a-f])[\da-f]{3,6}\b""",
    re.I | re.X,
)
_NUMBERED_ITEM = re.compile(rf"^[ \t]{{0,12}}{LIST_MARK} \[.\] #(\d{{1,12}})\b", re.M)
_NEARBY = 80

_TOKEN = re.compile(r"[^\s`\"'()\[\]<>,;|]++")
_PATH = re.compile(r"(?:\./)?((?:[\w.@+-]++/)*+[\w.+-]++)(?:[:#]L?\d[\dL:-]*+)?")
_EXTENSIONS = word_set("""
    bash c cc cfg cjs conf cpp cs css csv dart ex exs go gradle h hpp html ini java js json jsonl jsx kt lock lua md mjs
    mod nix php proto py pyi rb rs rst scala scss sh sql svelte swift tf toml ts tsx txt vue xml yaml yml zig
""")
_BARE_NAMES = word_set("Dockerfile Gemfile Justfile Makefile .gitattributes .gitignore")
_PRODUCTS = word_set("node.js next.js nuxt.js vue.js react.js express.js three.js d3.js chart.js")


def cited_rows(text: str, *, on_forge: bool = False) -> set[int]:
    """The ids of the board's rows that the text refers to. A doubtful number is left out: it would refuse a brief.

    `on_forge` says that the row's repository has numbered issues and pull requests, so that any bare "#12" is doubtful.
    """
    prose = own_words(visible(text))
    cited: set[int] = set()
    for found in _ROWS.finditer(prose):
        before, after = _around(prose, found)
        if _POINTS_AT_WORK.search(before) or not _TABULAR.search(f"{before} {after}"):
            cited |= _numbers(found[0])
    if on_forge:
        return cited
    own_items = set(map(int, _NUMBERED_ITEM.findall(prose)))
    for found in _HASHES.finditer(prose):
        if not _NOT_A_ROW.search(" ".join(_around(prose, found))):
            cited |= _numbers(found["ids"]) - own_items
    return cited


def named_files(text: str) -> list[str]:
    """The relative paths of the files that the text names outside blocks of code, each once, in order."""
    prose = without_blocks(visible(text))
    paths = (_PATH.fullmatch(token.lstrip("*").rstrip(".:!?*")) for token in _TOKEN.findall(prose))
    return list(dict.fromkeys(path[1] for path in paths if path and _is_file(path[1])))


def _is_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    base, _, extension = name.rpartition(".")
    if path.startswith(("../", "www.")) or path.casefold() in _PRODUCTS:
        return False
    return name in _BARE_NAMES or (bool(base) and extension in _EXTENSIONS)


def _around(text: str, found: re.Match[str]) -> tuple[str, str]:
    """The nearby part of the match's own sentence, on each side."""
    before = text[max(0, found.start() - _NEARBY) : found.start()]
    after = text[found.end() : found.end() + _NEARBY]
    return re.split(r"\.\s|\n", before)[-1], re.split(r"\.\s|\n", after)[0]


def _numbers(text: str) -> set[int]:
    return set(map(int, re.findall(r"\d+", text)))
